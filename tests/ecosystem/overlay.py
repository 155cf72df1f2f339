"""A Harbor environment without Docker, for `harbor run -e overlay:Overlay`.

It runs in Harbor's Python, as root.

This machine's own files stand in for the base image and its apt packages. The rest of a task's Dockerfile is
carried out on an overlay of them, and a trial gets a further overlay, with its own processes and no network.
"""

import asyncio
import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

IMAGES = Path(os.environ.get("OVERLAY_IMAGES", "/dev/shm/overlay-images"))
ENTER = """
mkdir -p {layer}/upper {layer}/work {layer}/root
mount -t overlay overlay -o lowerdir={below},upperdir={layer}/upper,workdir={layer}/work {layer}/root
mount -t proc proc {layer}/root/proc && mount --rbind /dev {layer}/root/dev
"""


class Overlay(BaseEnvironment):
    @staticmethod
    def type():
        return "overlay"

    def _validate_definition(self):
        assert (self.environment_dir / "Dockerfile").is_file()

    def _build(self):
        files = sorted(path for path in self.environment_dir.rglob("*") if path.is_file())
        image = IMAGES / hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:12]
        script = ENTER.format(layer=image, below="/")
        # The base image's Python is where every user can read it.
        script += f"cp -aT {os.environ['OVERLAY_PYTHON']} {image}/root/opt/base\n"
        self._variables = {"PATH": "/opt/base/bin:/usr/local/bin:/usr/bin:/usr/sbin:/bin"}
        for verb, _, rest in (
            line.partition(" ") for line in (self.environment_dir / "Dockerfile").read_text().splitlines()
        ):
            if verb == "ENV":
                self._variables |= dict(pair.split("=") for pair in rest.split())
            elif verb == "COPY":
                script += f"cp -a {self.environment_dir}/{rest.split()[0]} {image}/root{rest.split()[1]}\n"
            elif verb == "RUN" and not rest.startswith("apt-get"):
                script += f"PATH={self._variables['PATH']} chroot {image}/root sh -c {shlex.quote(rest)}\n"
        image.mkdir(parents=True, exist_ok=True)
        with (image / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (image / "built").exists():
                subprocess.run(["unshare", "--mount", "sh", "-ec", script], check=True)
                (image / "built").touch()
        return image

    async def start(self, force_build):
        image = await asyncio.to_thread(self._build)
        self._layer = Path(tempfile.mkdtemp(dir=IMAGES))
        script = ENTER.format(layer=self._layer, below=f"{image}/upper:/")
        script += f"cd {self._layer}/root && mkdir -p -m 777 logs/agent logs/verifier logs/artifacts\n"
        script += f"exec chroot {self._layer}/root sh -c 'echo; exec sleep infinity'"
        walls = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child"]
        self._holder = await asyncio.create_subprocess_exec(
            *walls, "sh", "-ec", script, stdout=subprocess.PIPE
        )
        assert await self._holder.stdout.readline()
        self._pid = Path(f"/proc/{self._holder.pid}/task/{self._holder.pid}/children").read_text().strip()

    async def stop(self, delete):
        self._holder.kill()
        await self._holder.wait()
        shutil.rmtree(self._layer, ignore_errors=True)

    def _inside(self, path):
        return Path(f"/proc/{self._pid}/root{path}")

    async def upload_file(self, source_path, target_path):
        shutil.copy(source_path, self._inside(target_path))

    async def upload_dir(self, source_dir, target_dir):
        shutil.copytree(source_dir, self._inside(target_dir), dirs_exist_ok=True)
        self._inside(target_dir).chmod(0o755)

    async def download_file(self, source_path, target_path):
        shutil.copy(self._inside(source_path), target_path)

    async def download_dir(self, source_dir, target_dir):
        shutil.copytree(self._inside(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        user, cwd = self._resolve_user(user) or "root", cwd or self.task_env_config.workdir or "/"
        entering = ["nsenter", "--target", self._pid, "--mount", "--net", "--pid", "--root", "--wd"]
        becoming = ["setpriv", "--reuid", str(user), "--regid", str(user), "--clear-groups"]
        process = await asyncio.create_subprocess_exec(
            *entering,
            *becoming,
            "bash",
            "-c",
            f"cd {cwd} && {command}",
            env=self._variables | (self._merge_env(env) or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        out, errors = await asyncio.wait_for(process.communicate(), timeout_sec)
        return ExecResult(stdout=out.decode(), stderr=errors.decode(), return_code=process.returncode)
