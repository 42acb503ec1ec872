import shutil

import pytest

from cuebook.actors import BadToken, Channel

WAIT = "def main(w, inbox):\n    return gather(inbox)"


def test_a_token_from_after_a_backup_names_nobody_once_that_is_restored(open_harness, tmp_path):
    harness = open_harness()
    harness.stop()
    shutil.copytree(harness.path, tmp_path / "backup")
    forgotten = harness.restart().start_workflow(WAIT, [Channel("in")], key="approval")
    token, channel_token = forgotten.token, forgotten.channel_tokens["in"]
    harness.stop()
    shutil.copytree(tmp_path / "backup", harness.path, dirs_exist_ok=True)

    system = harness.restart(downtime=1)
    other = system.start_workflow(WAIT, [Channel("in")], key="approval")

    with pytest.raises(BadToken):
        system.with_token(token)
    with pytest.raises(BadToken):
        system.send_to_channel(channel_token, "approved")
    assert system.with_token(other.token) == other
