#!/bin/sh
# The simulator, its checks and its solutions are root's alone. The examinee gets the client.
set -eu
cd /opt/proctor
chown -R root:root . && chmod 700 .
python3 -m venv python
[ ! -s resolved.txt ] || python/bin/python -m pip install --quiet --no-cache-dir -r resolved.txt
[ ! -s simulator.txt ] || python/bin/python -m pip install --quiet --no-cache-dir --no-deps -r simulator.txt
python3 -m pip install --quiet --no-cache-dir --no-deps -r examinee.txt
install -m 644 roboproctor/client/robot.py "$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')"
printf '#!/bin/sh\nexec python3 -P -m robot "$@"\n' >/usr/local/bin/robot
chmod 755 /usr/local/bin/robot
useradd --create-home examinee
install -d -o examinee /workspace
install -m 644 -o examinee TASK.md /workspace
