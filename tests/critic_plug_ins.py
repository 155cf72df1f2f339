"""Install the critic's plug-ins for a test, as real distributions with entry points."""

import os
import textwrap
import uuid


def install(monkeypatch, site, group, source, **entry_points):
    """Put a module in `site`, and that on the path of this process and its children. Return its file."""
    module = f"plug_in_{uuid.uuid4().hex}"
    (info := site / f"{module}-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
    lines = [f"{name} = {module}:{attribute}" for name, attribute in entry_points.items()]
    (info / "entry_points.txt").write_text("\n".join([f"[{group}]", *lines]))
    (site / f"{module}.py").write_text(textwrap.dedent(source))
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    monkeypatch.syspath_prepend(site)
    return site / f"{module}.py"
