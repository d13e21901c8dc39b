"""Over a real sshd, to the real service on the rig. Each test leaves it healthy and disarmed."""

import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
import pytest

from deploy.layout import DeployError
from deploy.parcel import pack
from deploy.shelf import Shelf
from flight.log import quota
from flight.log.reader import read_log
from planner.bundle import Known
from tests.deploy.companion import CRITIC, MISSION, wait_until


@contextmanager
def unchanged(companion):
    shelf = Shelf(companion.layout.bundles)
    before = companion.running(), shelf.choice
    yield
    assert (companion.running(), shelf.choice) == before


@contextmanager
def mended(companion):
    """On leaving, wait for a push's guard to end. It is to have brought the old bundle back."""
    words = "\0".join(companion.layout.module("onboard", "mend")[1:]).encode()

    def is_guard(process):
        with suppress(OSError):
            return words in (process / "cmdline").read_bytes()

    with unchanged(companion):
        yield
        guards = [*filter(is_guard, Path("/proc").glob("[0-9]*"))]
        wait_until(lambda: not any((guard / "cwd").exists() for guard in guards))


@contextmanager
def pushing(companion, parcel, until):
    """Yield the ssh of a push that has reached a stage, and the process at its far end."""
    pid = companion.folder / "push.pid"
    companion.profile.write_text(f"echo $$ > {pid}")
    command = companion.host.command(companion.layout.module("onboard", "push", "500"))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as ssh:
        ssh.stdin.write(parcel)
        ssh.stdin.flush()
        if until != "Uploading":
            ssh.stdin.close()
        assert any(line.decode().startswith(until) for line in ssh.stderr)
        companion.profile.write_text("")
        far_end = int(pid.read_text())
        yield ssh, far_end
    wait_until(lambda: not Path(f"/proc/{far_end}/cwd").exists())


def test_readiness_and_watchdog_messages_arrive(companion):
    wait_until(lambda: {"READY=1", "WATCHDOG=1"} <= companion.notified)
    assert companion.running()


def test_push_fly_pull_and_roll_back(companion, bundle, tmp_path):
    before = companion.running()
    pushed = companion.deploy("push-model", "--json", bundle(default_method="evolved"))
    assert pushed.code == 0, pushed.err
    status = companion.deploy("status", "--json").json
    assert status["healthy"]
    assert status["running"]["method"] == "evolved"
    assert companion.running().name == status["bundle"] == pushed.json["bundle"]

    with unchanged(companion):
        flight = companion.take_off("run", mission=MISSION)
        refused = companion.deploy("push-model", bundle("other"))
        ending = companion.finish(flight)
    assert refused.code == 1
    assert "the vehicle is armed" in refused.err
    assert ending["complete"]

    log, copy = Path(ending["log"]), tmp_path / Path(ending["log"]).name
    assert companion.deploy("pull-logs", "--out", tmp_path).code == 0
    assert copy.read_bytes() == log.read_bytes()
    assert read_log(copy).last("attempt")["method"] == "evolved"
    assert quota.is_copied(log)

    assert companion.deploy("rollback").code == 0
    assert companion.running() == before


def test_a_bundle_that_fails_on_the_vehicle_is_refused(companion, bundle):
    manifest = bundle.manifest
    wrong = Known(manifest.known[CRITIC].inputs, [99.0] * len(manifest.known[CRITIC].outputs))
    cases = {
        "another vehicle": [bundle("a", fingerprint=manifest.fingerprint | {"body.mass": [9.0]})],
        "known outputs": [bundle("b", known=manifest.known | {CRITIC: wrong})],
        "the budget is 0.001 ms": [bundle("c"), "--budget-ms", 0.001],
    }
    for cause, words in cases.items():
        with unchanged(companion):
            code, _, err = companion.deploy("push-model", *words)
        assert code == 1
        assert cause in err


def test_the_vehicle_distrusts_what_arrives(companion, bundle):
    files = msgspec.msgpack.decode(pack(bundle()))
    parcels = {
        "cut short": msgspec.msgpack.encode(files)[:-9],
        "checksum": msgspec.msgpack.encode(files | {CRITIC: files[CRITIC][::-1]}),
        "no file within": msgspec.msgpack.encode(files | {"../escaped": b""}),
    }
    for cause, parcel in parcels.items():
        with unchanged(companion), pytest.raises(DeployError, match=cause):
            companion.host.ask("push", "50", data=parcel)
    assert not list(companion.root.glob("var/lib/**/escaped"))


def test_a_disk_that_is_full_changes_nothing(companion, bundle):
    shelf = companion.layout.bundles
    mount = f"mount -t tmpfs -o size=1m full {shelf}"  # seen by that one command alone
    if subprocess.run(f"unshare -rm {mount}", shell=True, capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    companion.profile.write_text(f'exec unshare -rm sh -c "{mount} && $SSH_ORIGINAL_COMMAND"')
    with unchanged(companion):
        code, _, err = companion.deploy("push-model", bundle())
    companion.profile.write_text("")
    assert code == 1
    assert "the disk is too full" in err


def test_a_write_that_fails_midway_changes_nothing(companion, bundle):
    companion.profile.write_text("ulimit -f 20; export PYTHONDONTWRITEBYTECODE=1")
    with unchanged(companion):
        code, _, err = companion.deploy("push-model", bundle())
    companion.profile.write_text("")
    assert code == 1
    assert "cannot store the bundle" in err
    assert not Shelf(companion.layout.bundles).incoming.exists()


def test_the_old_bundle_returns_if_the_service_does_not(companion, bundle):
    (companion.root / "fail-once").touch()
    with unchanged(companion):
        code, _, err = companion.deploy("push-model", bundle())
    assert code == 1
    assert "did not start" in err
    assert "The old bundle is back" in err


def test_a_second_push_is_turned_away_and_a_killed_upload_changes_nothing(companion, bundle):
    with unchanged(companion), pushing(companion, pack(bundle())[:999], "Uploading") as (ssh, _):
        code, _, err = companion.deploy("push-model", bundle())
        ssh.kill()
    assert code == 1
    assert "another push" in err


def test_a_push_stopped_while_verifying_says_so(companion, bundle):
    with unchanged(companion), pushing(companion, pack(bundle()), "Verifying") as (ssh, far_end):
        os.kill(far_end, signal.SIGTERM)
        assert "interrupted by SIGTERM" in json.load(ssh.stdout)["error"]


def test_a_push_that_loses_its_workstation_in_the_restart_is_undone(companion, bundle):
    with unchanged(companion), pushing(companion, pack(bundle()), "Restarting") as (ssh, _):
        ssh.kill()


@pytest.mark.parametrize("stage", ["Uploading", "Verifying", "Restarting", "Watching"])
def test_a_push_killed_outright_leaves_the_old_bundle_flying(companion, bundle, stage):
    with mended(companion), pushing(companion, pack(bundle()), stage) as (_, far_end):
        time.sleep(0.5 * (stage == "Restarting"))  # into the restart itself
        os.kill(far_end, signal.SIGKILL)


@pytest.mark.slow
def test_arming_during_the_trial_undoes_the_push_but_only_after_landing(companion, bundle):
    room = msgspec.structs.replace(MISSION, objects=(), steps=())
    with mended(companion), pushing(companion, pack(bundle()), "Watching") as (ssh, far_end):
        os.kill(far_end, signal.SIGSTOP)
        flight = companion.take_off("hover", mission=room, seconds=1)
        os.kill(far_end, signal.SIGCONT)
        assert "returns after that" in json.load(ssh.stdout)["error"]
        code, out, _ = companion.deploy("status")
        assert code == 1
        assert "a push has not finished" in out
        assert companion.finish(flight)["phase"] == "preflight"


def test_pulling_resumes_and_deletes_only_what_is_verified(companion, tmp_path):
    there = companion.layout.state / "logs"
    logs = {name: name.encode() * 999 for name in ("a $(b) 'c.mcap", "spoilt.mcap", "clash.mcap")}
    logs["grown.mcap"] = b"begun, and ended"
    (tmp_path / "grown.mcap").write_bytes(b"begun")
    for name, data in logs.items():
        (there / name).write_bytes(data)
    (tmp_path / "a $(b) 'c.partial").write_bytes(logs["a $(b) 'c.mcap"][:100])
    (tmp_path / "spoilt.partial").write_bytes(b"rubbish")
    (tmp_path / "clash.mcap").write_bytes(b"mine")
    code, _, err = companion.deploy("pull-logs", "--out", tmp_path, "--delete")
    assert code == 1
    assert "from byte 100 " in err
    assert "clash.mcap differs" in err
    assert [log.name for log in there.glob("*.mcap")] == ["clash.mcap"]
    assert {name: (tmp_path / name).read_bytes() for name in logs} == logs | {"clash.mcap": b"mine"}
    (there / "clash.mcap").unlink()


def test_logs_that_fill_the_quota_ground_the_vehicle(companion):
    with (huge := companion.layout.state / "logs/huge.mcap").open("wb") as file:
        file.truncate(4000 * 10**6)
    item = next(item for item in companion.client.check() if item.name == "log")
    huge.unlink()
    assert not item.ok
    assert "pull-logs" in item.remedy


def test_installing_again_keeps_the_configuration_and_the_service(companion, capfd):
    config, pids = companion.layout.config, companion.client.status()["pids"]
    config.write_text(edited := config.read_text() + "# mine\n")
    given = "--source", companion.prebuilt(), "--config", companion.folder / "flight.toml"
    assert companion.deploy("install", *given).code == 0
    assert "Everything is up to date" in capfd.readouterr().err
    assert (companion.client.status()["pids"], config.read_text()) == (pids, edited)


def test_the_old_release_returns_if_the_new_one_does_not_start(companion, capfd):
    before = companion.layout.current.readlink()
    (companion.root / "fail-once").touch()
    with unchanged(companion):
        assert companion.deploy("install", "--source", companion.prebuilt(".1")).code == 1
    assert "The old release is back: it is running" in capfd.readouterr().err
    assert companion.layout.current.readlink() == before
    companion.layout.current.with_name("unfinished").unlink()


def test_the_old_release_returns_after_an_install_that_was_cut_off(companion, capfd):
    layout, install = companion.layout, ("install", "--source", companion.prebuilt(".2"))
    before, systemctl = layout.current.readlink(), layout.systemctl.read_text()
    cut = '\n[ "$1" = daemon-reload ] && kill -9 $PPID\n'  # just after the switch
    layout.systemctl.write_text(systemctl.replace("\n", cut, 1))
    assert companion.deploy(*install).code == 1
    layout.systemctl.write_text(systemctl)
    assert layout.current.readlink() != before

    (companion.root / "fail-once").touch()
    with unchanged(companion):
        assert companion.deploy(*install).code == 1
    assert "The old release is back: it is running" in capfd.readouterr().err
    assert layout.current.readlink() == before
    layout.current.with_name("unfinished").unlink()


@pytest.fixture
def log(companion):
    (path := companion.layout.state / "logs/only.mcap").write_bytes(bytes(range(256)) * 999)
    yield path
    quota.delete(path)


@pytest.mark.parametrize("flags", [[], ["--delete"]])
def test_a_log_is_not_taken_for_its_own_copy(companion, log, tmp_path, flags):
    (tmp_path / "mount").symlink_to(log.parent)
    before = set(log.parent.iterdir())
    code, _, err = companion.deploy("pull-logs", "--out", tmp_path / "mount", *flags)
    assert code == 2
    assert "the vehicle's own log folder" in err
    assert set(log.parent.iterdir()) == before


def test_what_a_login_script_prints_reaches_no_reply_or_log(companion, log, tmp_path):
    companion.profile.write_text(r"printf 'Welcome\n\033]0;drone\007'")
    code, _, err = companion.deploy("pull-logs", "--out", tmp_path)
    companion.profile.write_text("")
    assert code == 0, err
    assert (tmp_path / log.name).read_bytes() == log.read_bytes()


def test_status_shows_a_typo_in_the_configuration_among_the_rest(companion):
    good = (config := companion.layout.config).read_text()
    config.write_text("retrys = 1\n" + good)
    code, out, _ = companion.deploy("status")
    config.write_text(good)
    assert code == 1
    assert "unknown key 'retrys'" in out
    assert companion.layout.current.readlink().name in out


def test_the_service_starts_with_a_damaged_choice_and_a_push_mends_it(companion, bundle):
    (companion.layout.bundles / "choice.json").write_text("")
    (unnamed := companion.layout.bundles / "once-chosen").mkdir()
    assert companion.host.ask("restart") == ""
    assert unnamed.exists()
    code, out, _ = companion.deploy("status")
    assert code == 1
    assert "choice.json is damaged" in out
    assert "choice.json is damaged" in companion.deploy("rollback").err
    assert companion.deploy("push-model", bundle(), "--budget-ms", 500).code == 0
    assert companion.deploy("status").code == 0
