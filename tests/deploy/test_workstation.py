"""What is refused before the vehicle is changed, or even reached."""

import zipfile

import pytest

from common.errors import InputError
from deploy.cli import main
from deploy.installer import TEMPLATES
from deploy.kit import add_osprey, add_settings
from deploy.layout import DeployError, Layout
from deploy.parcel import pack
from deploy.ssh import Host
from tests.deploy.companion import CRITIC


@pytest.mark.parametrize("damage", [lambda data: data[:-1], lambda data: data[::-1]])
def test_a_truncated_or_altered_file_is_not_sent(bundle, damage):
    path = bundle() / CRITIC
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="truncated or altered"):
        pack(path.parent)


def test_paths_that_leave_the_bundle_are_not_followed(bundle, tmp_path):
    with pytest.raises(InputError, match="no file within"):
        pack(bundle("named", checksums=bundle.manifest.checksums | {"../outside": ""}))
    path = bundle("linked") / CRITIC
    path.symlink_to(path.rename(tmp_path / "outside"))
    with pytest.raises(InputError, match="link out of the folder"):
        pack(path.parent)


@pytest.mark.parametrize("source", ["osprey", "osprey==0.1.0", "osprey-1-py3-none-any.whl"])
def test_pip_is_never_asked_for_the_package_of_the_same_name(tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("deploy.kit._pip", lambda *words: pytest.fail(f"pip {words}"))
    with zipfile.ZipFile(source, "w") as strangers:
        strangers.writestr("osprey/__init__.py", "")
    (tmp_path / "kit").mkdir()
    with pytest.raises(InputError, match=r"a wheel, or a URL|not this Osprey"):
        add_osprey(tmp_path / "kit", source)


def test_a_host_cannot_be_an_option():
    with pytest.raises(InputError, match="the host is"):
        Host("-V", Layout())


def test_words_reach_the_vehicle_as_they_are(bare):
    words = "a b; $(echo c) `echo d` 'e\" *"
    assert bare.host.run(["printf", "%s", words]).decode() == words


def test_an_unknown_host_key_is_not_accepted(bare):
    (bare.folder / "known_hosts").write_text("")
    code, _, err = bare.deploy("status")
    assert code == 1
    assert "the connection failed" in err


def test_a_vehicle_without_osprey_is_told_from_a_broken_one(bare):
    assert "run `deploy install` first" in bare.deploy("status").err


def test_a_bundle_that_was_judged_worse_is_not_sent(bundle):
    assert pack(bundle("alike", training={"verdict": "alike"}))
    with pytest.raises(InputError, match="flew worse"):
        pack(bundle("worse", training={"verdict": "worse"}))


def test_a_missing_ssh_configuration_is_bad_input(tmp_path, capsys):
    assert main(["status", "vehicle", "--ssh-config", str(tmp_path / "nope")]) == 2
    assert "nope: No such file" in capsys.readouterr().err


@pytest.mark.parametrize("key", ["logs", "socket"])
def test_a_path_that_the_service_could_not_write_is_not_installed(tmp_path, key):
    config = tmp_path / "flight.toml"
    config.write_text(f'{key} = "here"\n' + (TEMPLATES / "flight.toml").read_text())
    with pytest.raises(InputError, match=f"{key} is 'here'"):
        add_settings(tmp_path, config)


def test_a_login_that_runs_nothing_is_named(bare):
    bare.profile.write_text("exit 0")
    with pytest.raises(DeployError, match="the login ended"):
        bare.host.ask("status")
