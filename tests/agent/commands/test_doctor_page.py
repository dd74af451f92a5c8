import socket
import time

from herdgate.commands.doctor.page import check_page
from herdgate.config import Config, WebSettings
from herdgate.store.access import AccessStore


def test_the_page_must_answer_and_have_a_manager(tmp_path):
    def found():
        return [(each.verdict, each.cure) for each in check_page(config)]

    assert list(check_page(Config(state_dir=tmp_path))) == []
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        config = Config(state_dir=tmp_path, web=WebSettings(f"0.0.0.0:{port.getsockname()[1]}"))
        (served, start), (managed, invite) = found()
        assert (served, managed) == ("FAIL", "warn")
        assert "systemctl enable --now herdgate-web" in start
        assert "herdgate invite" in invite
        assert list(tmp_path.iterdir()) == []
        port.listen()
        access = AccessStore(tmp_path)
        access.accept(access.invite("Manager", "manager", time.time()), "Android", time.time())
        assert found() == [("ok", ""), ("ok", "")]
