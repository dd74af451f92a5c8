#!/bin/bash
# The life of a gateway, from install to uninstall. systemd.sh runs it inside the system that it boots.
set -euo pipefail
[ -e /.ready ] && [ -d /wheels ] || { echo "Run systemd.sh instead." >&2; exit 2; }
trap 'echo "FAILED at line $LINENO: $BASH_COMMAND"; journalctl --unit herdgate --unit herdgate-web --lines 40 --no-pager' ERR
config=/etc/herdgate/herdgate.toml

show() { systemctl show --value --property "$1" herdgate; }
is() { [ "$(show "$1")" = "$2" ]; }
logged() { journalctl --unit herdgate | grep "$1" >/dev/null; }
eventually() {
    for _ in $(seq 300); do "$@" && return; sleep 1; done
    return 1
}
retained() { mosquitto_sub -t "herdgate/hill/$1" -C 1 -W 5 2>/dev/null | grep -q "$2"; }
page() { /opt/herdgate/current/bin/python /root/herdgate/tests/checks/page_client.py "$@"; }
page_pid() { systemctl show --value --property MainPID herdgate-web; }
as_page() { nsenter --target "$(page_pid)" --mount setpriv --reuid herdgate --regid herdgate --clear-groups "$@"; }
page_cannot_write() { as_page test -e "$1" -a ! -w "$1"; }
port_is_closed() { ! (: </dev/tcp/127.0.0.1/8443) 2>/dev/null; }
passed() { echo "ok: $*"; }

eventually test -S /run/systemd/private
systemctl is-system-running --wait >/dev/null || true
cd /root/herdgate
deploy/install.sh --farm hill --port /dev/collars | tee /root/installed
is ActiveState active
systemctl is-active --quiet mosquitto
[ "$(ps -o user= -p "$(show MainPID)")" = herdgate ]
eventually retained gateway/barn/status online
passed "one command gives a running service and broker"

systemd-analyze verify --recursive-errors=no herdgate.service
systemd-analyze security --threshold=20 herdgate.service | tail -1
systemd-analyze verify --recursive-errors=no herdgate-web.service
systemd-analyze security --threshold=20 herdgate-web.service | tail -1

grep -q █ /root/installed
page join "$(grep -o '/join/.*' /root/installed)"
passed "the first QR code signs a manager in, by TLS"

cd /root
herdgate simulate --cows 3 --hours 0.2 --out herd.frames
python3 - <<'END' &
import os, pty, shutil, time, tty

receiver, port = pty.openpty()
tty.setraw(port)
shutil.chown(os.ttyname(port), "root", "dialout")
os.chmod(os.ttyname(port), 0o660)
os.symlink(os.ttyname(port), "/dev/collars")
with open("herd.frames", "rb") as frames:
    while data := frames.read(1000):
        os.write(receiver, data)
        time.sleep(0.2)
END
eventually retained animal/1/state '"behavior":"'
passed "a port that is plugged in later gives states"
herdgate doctor

[ "$(readlink /var/lib/herdgate/live)" = /run/herdgate ]
page work
systemctl stop herdgate
page stale
systemctl start herdgate
systemctl start herdgate-web  # returns once it has been restarted
for path in /var/lib/herdgate/{state.db,state.db-wal,history.db,history.db-wal} /run/herdgate /etc/herdgate; do
    page_cannot_write $path || { echo "The page can write $path"; false; }
done
page work
passed "the page records and backs up, outlasts the service, and cannot write the service's files"

herdgate keygen --out farm >/dev/null
cp farm.pub /etc/herdgate/
sed -i 's/^trusted_keys.*/trusted_keys = ["farm.pub"]/' $config
main=$(show MainPID)
systemctl reload herdgate
/opt/herdgate/current/bin/python - <<'END'
import shutil, zipfile
from herdgate.files.bundle_file import DEFAULT_BUNDLE

with zipfile.ZipFile(shutil.copy(DEFAULT_BUNDLE, "other.bundle"), "a") as bundle:
    bundle.comment = b"the same model under another id"
END
model=$(herdgate push other.bundle --key farm.key --config $config | sed 's/.*running //')
eventually retained animal/1/state "$model"
is MainPID "$main"
passed "a reload and a push need no restart"

cp $config good.toml
echo "misspelled = 1" >>$config
systemctl reload herdgate
eventually logged misspelled
eventually is ActiveState active
is MainPID "$main"
passed "a bad reload keeps the old configuration"

systemctl restart herdgate
eventually logged "last good configuration"
is ActiveState active
passed "a spoiled configuration gives way to its last good copy"

rm -r /var/lib/herdgate/last_good/config
systemctl restart herdgate 2>/dev/null || true
sleep 12
is ActiveState failed
is ExecMainStatus 2
is NRestarts 0
passed "without a copy it stops, with no restart loop"
cp good.toml $config
systemctl start herdgate

kill -STOP "$(show MainPID)"
eventually is NRestarts 1
eventually is ActiveState active
logged "Watchdog timeout"
passed "the watchdog restarts a hung agent"

release=$(readlink /opt/herdgate/current)
queues=/etc/mosquitto/conf.d/herdgate-queues.conf
sed -i /^autosave_interval/d $queues
herdgate/deploy/install.sh --farm hill --port /dev/collars >/dev/null
grep -q ^autosave_interval $queues
[ ! -e "$release" ]
cmp good.toml $config
eventually retained gateway/barn/status online
retained gateway/barn/model "\"model\":\"$model"
eventually page work
passed "the same command upgrades, and keeps the configuration, the pushed model and who is signed in"

release=$(readlink /opt/herdgate/current)
sed -i "1i raise SystemExit(1)" herdgate/agent/herdgate/commands/run.py
if herdgate/deploy/install.sh >/dev/null 2>&1; then false; fi
[ "$(echo /opt/herdgate/releases/*)" = "$release" ]
is ActiveState active
sed -i 1d herdgate/agent/herdgate/commands/run.py
passed "a release that does not start gives way to the old one"

echo secret >/root/mqtt-password
systemctl stop herdgate
(
    cd herdgate
    sudo() { if [ "$1" = mosquitto_passwd ]; then "$1" -b "${@:2}" secret; else "$@"; fi; }
    eval "$(sed -n '/^files=/,/^sudo systemctl restart mosquitto/p' docs/first-day.md)"
) 2>/dev/null
mkdir /etc/systemd/system/herdgate.service.d
printf '[Service]\nLoadCredential=mqtt-password:/root/mqtt-password\n' >/etc/systemd/system/herdgate.service.d/login.conf
sed -i 's/^url.*/&\nusername = "gateway"/' $config
systemctl daemon-reload
systemctl start herdgate
echo 127.0.0.1 barn.local >>/etc/hosts
mosquitto_sub() { command mosquitto_sub -u viewer -P secret --cafile farm-ca/ca.crt -h barn.local -p 8883 "$@"; }
eventually retained gateway/barn/status online
passed "the documented steps secure the broker, and its password can be a systemd credential"

cp -a "$release" own-venv
herdgate uninstall
is LoadState not-found
[ ! -e /etc/systemd/system/herdgate-web.service ]
port_is_closed
[ ! -e /opt/herdgate ]
[ ! -L /usr/local/bin/herdgate ]
[ -s /var/lib/herdgate/state.db ]
[ -s $config ]
passed "uninstall keeps the data"

sed -i '/^\[web\]/,$d' $config  # as a release without the page left it
own-venv/bin/python -m herdgate install >/dev/null
eventually retained gateway/barn/status online
retained gateway/barn/model "\"model\":\"$model"
passed "\`herdgate install\` from a user's own environment takes the data up again"

port_is_closed
/opt/herdgate/current/bin/herdgate install --web
page work
systemctl disable --now --quiet herdgate-web
/opt/herdgate/current/bin/herdgate install >/dev/null
port_is_closed
passed "an upgrade opens no port unless it is asked to"
