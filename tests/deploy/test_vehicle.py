"""Over a real sshd, to the real service on the rig. Each test leaves it healthy and disarmed."""

import json
import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec
import pytest

from common.rewriting import update_settings
from common.vehicle import Vehicle
from deploy.layout import DeployError
from deploy.parcel import pack
from deploy.shelf import Shelf
from flight.log import quota
from flight.log.reader import read_log
from flight.service.config import config_toml, load_config
from planner.bundle import Known
from tests.deploy import systemctl
from tests.deploy.companion import ANY_BUDGET, CRITIC, MISSION, wait_until


@contextmanager
def unchanged(companion):
    shelf = Shelf(companion.layout.bundles)
    before = companion.running(), shelf.choice
    yield
    assert (companion.running(), shelf.choice) == before


class Push:
    """A push that can get no further than the middle of its restart, until it is let go."""

    def __init__(self, companion, ssh):
        self.companion, self.ssh, self.guards = companion, ssh, set()

    def reach(self, stage):
        assert any(line.decode().startswith(stage) for line in self.ssh.stderr)
        self.far_end = int((self.companion.folder / "push.pid").read_text())
        if stage == "Restarting":
            wait_until(lambda: not systemctl.running(self.companion.root))
            assert self.find_guards()

    def find_guards(self):
        words = "\0".join(self.companion.layout.module("onboard", "mend")[1:]).encode()
        processes = Path("/proc").glob("[0-9]*")
        self.guards |= {int(path.name) for path in processes if words in command_line(path)}
        return self.guards

    def let_go(self):
        (self.companion.root / "hold").unlink(missing_ok=True)

    def freeze_in_trial(self):
        os.kill(self.far_end, signal.SIGSTOP)
        self.let_go()
        wait_until((self.companion.root / "ready").exists)
        assert self.companion.running().name == Shelf(self.companion.layout.bundles).to_fly()


def has_ended(pid):
    return not Path(f"/proc/{pid}/cwd").exists()


def command_line(process):
    with suppress(OSError):
        return (process / "cmdline").read_bytes()
    return b""


@contextmanager
def pushing(companion, parcel, until):
    """Yield a push that has reached a stage. Once it and its guard end, nothing has changed."""
    command = companion.host.command(companion.layout.module("onboard", "push", ANY_BUDGET))
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with unchanged(companion), ExitStack() as stack:
        (companion.root / "hold").touch()
        with companion.logging_in_with(f"echo $$ > {companion.folder}/push.pid"):
            push = Push(companion, stack.enter_context(subprocess.Popen(command, **pipes)))
            stack.callback(push.let_go)
            push.ssh.stdin.write(parcel)
            push.ssh.stdin.flush()
            if until != "Uploading":
                push.ssh.stdin.close()
            push.reach(until)
        yield push
        stack.close()
        wait_until(lambda: has_ended(push.far_end))
        guards = push.find_guards()  # a signal that was meant for an earlier stage may come late
        wait_until(lambda: all(map(has_ended, guards)))


def test_readiness_and_watchdog_messages_arrive(companion):
    wait_until(lambda: {"READY=1", "WATCHDOG=1"} <= companion.notified)
    assert companion.running()


def test_push_fly_pull_and_roll_back(companion, bundle, tmp_path):
    before = companion.running()
    pushed = companion.push(bundle(default_method="evolved"), "--json")
    assert pushed.code == 0, pushed.err
    status = companion.deploy("status", "--json").json
    assert status["healthy"]
    assert status["running"]["method"] == "evolved"
    assert companion.running().name == status["bundle"] == pushed.json["bundle"]

    with unchanged(companion):
        flight = companion.take_off("run", mission=MISSION)
        refused = companion.push(bundle("other"))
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
            companion.host.ask("push", ANY_BUDGET, data=parcel)
    assert not list(companion.root.glob("var/lib/**/escaped"))


def test_a_disk_that_is_full_changes_nothing(companion, bundle):
    shelf = companion.layout.bundles
    mount = f"mount -t tmpfs -o size=1m full {shelf}"  # seen by that one command alone
    if subprocess.run(f"unshare -rm {mount}", shell=True, capture_output=True).returncode:
        pytest.skip("needs user namespaces")
    script = f'exec unshare -rm sh -c "{mount} && $SSH_ORIGINAL_COMMAND"'
    with unchanged(companion), companion.logging_in_with(script):
        code, _, err = companion.push(bundle())
    assert code == 1
    assert "the disk is too full" in err


def test_a_write_that_fails_midway_changes_nothing(companion, bundle):
    script = "ulimit -f 20; export PYTHONDONTWRITEBYTECODE=1"
    with unchanged(companion), companion.logging_in_with(script):
        code, _, err = companion.push(bundle())
    assert code == 1
    assert "cannot store the bundle" in err
    assert not Shelf(companion.layout.bundles).incoming.exists()


def test_the_old_bundle_returns_if_the_service_does_not(companion, bundle):
    (companion.root / "fail-once").touch()
    with unchanged(companion):
        code, _, err = companion.push(bundle())
    assert code == 1
    assert "did not start" in err
    assert "The old bundle is back" in err


def test_a_second_push_is_turned_away_and_a_killed_upload_changes_nothing(companion, bundle):
    with pushing(companion, pack(bundle())[:999], "Uploading") as push:
        code, _, err = companion.push(bundle())
        push.ssh.kill()
    assert code == 1
    assert "another push" in err


def test_a_push_that_is_stopped_says_so(companion, bundle):
    with pushing(companion, pack(bundle()), "Verifying") as push:
        os.kill(push.far_end, signal.SIGTERM)
        assert "interrupted by SIGTERM" in json.load(push.ssh.stdout)["error"]


def test_a_push_that_loses_its_workstation_in_the_restart_is_undone(companion, bundle):
    with pushing(companion, pack(bundle()), "Restarting") as push:
        push.ssh.kill()


@pytest.mark.parametrize("stage", ["Uploading", "Verifying", "Restarting"])
def test_a_push_killed_outright_leaves_the_old_bundle_flying(companion, bundle, stage):
    with pushing(companion, pack(bundle()), stage) as push:
        os.kill(push.far_end, signal.SIGKILL)


def test_a_push_killed_in_its_trial_is_undone(companion, bundle):
    with pushing(companion, pack(bundle()), "Restarting") as push:
        push.freeze_in_trial()
        os.kill(push.far_end, signal.SIGKILL)


@pytest.mark.slow
def test_arming_during_the_trial_undoes_the_push_but_only_after_landing(companion, bundle):
    room = msgspec.structs.replace(MISSION, objects=(), steps=())
    with pushing(companion, pack(bundle()), "Restarting") as push:
        push.freeze_in_trial()
        flight = companion.take_off("hover", mission=room, seconds=1)
        os.kill(push.far_end, signal.SIGCONT)
        assert "returns after that" in json.load(push.ssh.stdout)["error"]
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
    with companion.logging_in_with(r"printf 'Welcome\n\033]0;drone\007'"):
        code, _, err = companion.deploy("pull-logs", "--out", tmp_path)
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


def test_a_slip_in_the_vehicle_file_does_not_stop_a_service_that_runs(companion):
    path, pids = (
        companion.layout.config.with_name("vehicle.toml"),
        companion.client.status()["pids"],
    )
    path.write_text("mas = 1\n" + (good := path.read_text()))
    status, restart = companion.deploy("status"), companion.deploy("restart")
    path.write_text(good)
    assert (status.code, restart.code, companion.client.status()["pids"]) == (1, 1, pids)
    assert "would not start again" in status.out
    assert "unknown key 'mas'" in restart.err


def test_status_names_edited_files_until_an_install_puts_them_into_effect(companion):
    config, vehicle = companion.layout.config, companion.layout.config.with_name("vehicle.toml")
    config.write_text(config_toml(msgspec.structs.replace(load_config(config), log_quota_mb=3000)))
    update_settings(vehicle, Vehicle, {"body.drag": 0.151})
    code, out, _ = companion.deploy("status")
    assert code == 1
    assert f"{config} is edited" in out
    assert f"{vehicle} is edited" in out
    assert companion.deploy("install", "--source", companion.prebuilt()).code == 0
    config.write_text(config.read_text() + "# only a comment\n")
    assert companion.deploy("status").code == 0


def test_the_service_starts_with_a_damaged_choice_and_a_push_mends_it(companion, bundle):
    (companion.layout.bundles / "choice.json").write_text("")
    (unnamed := companion.layout.bundles / "once-chosen-0a1b2c").mkdir()
    assert companion.deploy("restart").code == 0
    assert unnamed.exists()
    code, out, _ = companion.deploy("status")
    assert code == 1
    assert "choice.json is damaged" in out
    assert "choice.json is damaged" in companion.deploy("rollback").err
    assert companion.push(bundle("mending")).code == 0
    assert companion.deploy("status").code == 0
