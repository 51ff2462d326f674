"""JupyterLab's settings under `make lab` and on Binder."""

import os
import sysconfig

c = get_config()  # noqa: F821

# So that .env can be opened. labconfig/ makes the file browser list it.
c.ContentsManager.allow_hidden = True

# Terminals and `!` lines get this environment's commands, such as `jupyter telo` and `pytest`.
os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
if os.name == "posix":
    # Jupyter may otherwise start a login shell, whose profile sets PATH anew.
    c.ServerApp.terminado_settings = {"shell_command": [os.environ.get("SHELL") or "bash"]}
