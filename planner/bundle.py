"""A folder of trained models, with a manifest that says what they are and proves them intact."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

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

Method = Literal["heuristic", "offline", "evolved", "critic", "critic-cost"]
Skill = Literal["grasp", "throw", "gate"]  # the kinds of step that have models
JudgedSkill = Literal["grasp", "throw"]  # those that have a critic as well
JUDGED_SKILLS: tuple[Skill, ...] = get_args(JudgedSkill)

_Bound = Annotated[list[float], msgspec.Meta(min_length=CONDITIONS, max_length=CONDITIONS)]


class Known(msgspec.Struct):
    """Inputs to a network, with the first output that training got from them."""

    inputs: list[list[float]]
    outputs: list[float]


class Trust(msgspec.Struct):
    conditions: tuple[_Bound, _Bound]  # the range within which the priors are used
    max_energy: float | None = None  # that the critic accepts


class Manifest(msgspec.Struct, kw_only=True):
    format: int = FORMAT
    checksums: dict[str, str]  # SHA-256
    fingerprint: Fingerprint
    known: dict[str, Known]
    skills: dict[Skill, Trust]
    default_method: Method
    training: dict[str, Any] = {}
    evaluation: dict[str, Any] = {}

    @property
    def files(self) -> list[str]:
        """The bundle's files, apart from the manifest."""
        names = [prior_file(skill, m) for skill in self.skills for m in get_args(Method)[1:]]
        for skill in self.skills.keys() & JUDGED_SKILLS:
            names += critic_files(skill)
        return sorted(set(names))

    @property
    def name(self) -> str:
        """Tells bundles apart by their models."""
        return checksum("".join(self.checksums[file] for file in self.files).encode())[:12]


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    files: dict[str, bytes]

    def __hash__(self) -> int:
        return hash(self.manifest.name)

    def prior(self, method: Method, skill: Skill = "grasp") -> Prior:
        low, high = map(np.array, self.manifest.skills[skill].conditions)
        return Prior(self.files[prior_file(skill, method)], low, high)

    def critic(self, skill: Skill = "grasp") -> Critic:
        onnx, weights = (self.files[name] for name in critic_files(skill))
        max_energy = self.manifest.skills[skill].max_energy or math.inf
        return Critic(onnx, CriticWeights.from_bytes(weights), max_energy)

    def save(self, folder: Path) -> None:
        """Write the manifest last: a folder cut short fails its checksums."""
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in self.files.items():
            (folder / name).write_bytes(data)
        (folder / MANIFEST).write_bytes(msgspec.json.encode(self.manifest))


def prior_file(skill: Skill, method: Method) -> str:
    """An aligned prior has been evolved further, with the critic as the cost."""
    if method == "critic-cost" and skill in JUDGED_SKILLS:
        return f"{skill}-aligned.onnx"
    return f"{skill}-{'offline' if method == 'offline' else 'evolved'}.onnx"


def critic_files(skill: Skill) -> tuple[str, str]:
    """Return the network's file, and that of its weights for the compiled solver."""
    return f"{skill}-critic.onnx", f"{skill}-critic.npz"


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def load_bundle(folder: str | Path, vehicle: Vehicle) -> Bundle:
    """Read a bundle, or raise an InputError if it is damaged or was trained for something else."""
    with blaming(folder):
        manifest = read_manifest(Path(folder))
        check_fingerprint(manifest.fingerprint, vehicle)
        files = {name: _read(Path(folder), name) for name in manifest.files}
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
    for name in bundle.files:
        try:
            known = bundle.manifest.known[name.replace(".npz", ".onnx")]
            outputs = _run(bundle, name, np.array(known.inputs))
            agrees = np.allclose(outputs, known.outputs, rtol=2e-3, atol=2e-3)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"{name} cannot be run ({error}); train or copy it again") from None
        if not agrees:
            raise InputError(f"{name} does not give its known outputs here; train or copy it again")


def _run(bundle: Bundle, name: str, inputs: Array) -> Array:
    if name.endswith(".onnx"):
        return Network(bundle.files[name])(inputs)[0].ravel()
    compiled, energies = CriticWeights.from_bytes(bundle.files[name]).compiled()[0], []
    for features in inputs:
        compiled.features[0, : len(features)] = features
        energies.append(energy(compiled))
    return np.array(energies)
