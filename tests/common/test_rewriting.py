import os
from stat import S_IMODE

from common.rewriting import replace_text


def test_a_rewrite_is_synced_and_keeps_the_link_the_mode_and_the_old_text(tmp_path, monkeypatch):
    file, link, old = (tmp_path / name for name in ("file", "link", "file.old"))
    file.write_text("before")
    file.chmod(0o660)
    link.symlink_to(file)
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    replace_text(link, "after")
    assert link.is_symlink()
    assert (file.read_text(), old.read_text()) == ("after", "before")
    assert {S_IMODE(path.stat().st_mode) for path in (file, old)} == {0o660}
    assert synced == {path.stat().st_ino for path in (file, old, tmp_path)}
