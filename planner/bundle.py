"""A folder of trained models, with a manifest that says what they are and proves them intact."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from common.errors import InputError, blaming
from common.records import Array
from common.vehicle import Vehicle
from planner.critic import Critic, CriticWeights
from planner.critic_cost import energy
from planner.fingerprint import Fingerprint, check_fingerprint
from planner.networks import Network
from planner.prior import CONDITIONS, Prior

FORMAT = 1
MANIFEST = "manifest.json"
SHIPPED_BUNDLE = Path(__file__).with_name("models")
CRITIC, CRITIC_WEIGHTS = "critic.onnx", "critic.npz"

Method = Literal["heuristic", "offline", "evolved", "critic", "critic-cost"]
PRIOR_OF: dict[Method, str] = {
    "offline": "offline.onnx",
    "evolved": "evolved.onnx",
    "critic": "evolved.onnx",
    "critic-cost": "aligned.onnx",  # evolved further, with the critic as the cost
}
FILES = (*dict.fromkeys(PRIOR_OF.values()), CRITIC, CRITIC_WEIGHTS)


_Bound = Annotated[list[float], msgspec.Meta(min_length=CONDITIONS, max_length=CONDITIONS)]


class Known(msgspec.Struct):
    """Inputs to a network, with the first output that training got from them."""

    inputs: list[list[float]]
    outputs: list[float]


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    checksums: dict[str, str]  # SHA-256
    fingerprint: Fingerprint
    known: dict[str, Known]
    conditions: tuple[_Bound, _Bound]  # the range within which the priors are trusted
    max_energy: float  # that the critic accepts
    default_method: Method
    training: dict[str, Any] = {}
    evaluation: dict[str, Any] = {}

    @property
    def name(self) -> str:
        """Tells bundles apart by their models."""
        return checksum("".join(self.checksums[file] for file in FILES).encode())[:12]


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    files: dict[str, bytes]

    def __hash__(self) -> int:
        return hash(self.manifest.name)

    def prior(self, method: Method) -> Prior:
        low, high = map(np.array, self.manifest.conditions)
        return Prior(self.files[PRIOR_OF[method]], low, high)

    def critic(self) -> Critic:
        return Critic(self.files[CRITIC], CriticWeights.from_bytes(self.files[CRITIC_WEIGHTS]))

    def save(self, folder: Path) -> None:
        """Write the manifest last: a folder cut short fails its checksums."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in self.files.items():
            (folder / name).write_bytes(data)
        (folder / MANIFEST).write_bytes(msgspec.json.encode(self.manifest))


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def load_bundle(folder: str | Path, vehicle: Vehicle) -> Bundle:
    """Read a bundle, or raise an InputError if it is damaged or was trained for something else."""
    with blaming(folder):
        manifest = read_manifest(Path(folder))
        check_fingerprint(manifest.fingerprint, vehicle)
        files = {name: _read(Path(folder), name) for name in FILES}
        for name, data in files.items():
            if checksum(data) != manifest.checksums.get(name):
                raise InputError(f"{name} does not match its checksum; copy the bundle again")
        bundle = Bundle(manifest, files)
        _check_known_outputs(bundle)
    return bundle


def read_manifest(folder: Path) -> Manifest:
    try:
        table = msgspec.json.decode(_read(folder, MANIFEST), type=dict[str, Any])
        if table.get("format") != FORMAT:
            raise InputError(
                f"{MANIFEST} has format {table.get('format')!r}, and this Osprey reads {FORMAT}; "
                "upgrade Osprey"
            )
        return msgspec.convert(table, Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{MANIFEST} is damaged ({error}); copy the bundle again") from None


def _read(folder: Path, name: str) -> bytes:
    try:
        return (folder / name).read_bytes()
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}; expected a bundle's folder") from None


def _check_known_outputs(bundle: Bundle) -> None:
    for name in FILES:
        try:
            known = bundle.manifest.known[CRITIC if name == CRITIC_WEIGHTS else name]
            outputs = _run(bundle, name, np.array(known.inputs))
            agrees = np.allclose(outputs, known.outputs, rtol=2e-3, atol=2e-3)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"{name} cannot be run ({error}); train or copy it again") from None
        if not agrees:
            raise InputError(f"{name} does not give its known outputs here; train or copy it again")


def _run(bundle: Bundle, name: str, inputs: Array) -> Array:
    if name != CRITIC_WEIGHTS:
        return Network(bundle.files[name])(inputs)[0].ravel()
    compiled, energies = bundle.critic().compiled[0], []
    for features in inputs:
        compiled.features[0, : len(features)] = features
        energies.append(energy(compiled))
    return np.array(energies)
