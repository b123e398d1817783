"""Real rclpy nodes as separate processes, from a colcon build, in a network namespace of their own."""

import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pfmhr_bringup import arguments, graph

SOURCES = Path(__file__).parents[2] / "ros2_ws/src"
PATIENCE = 180
_domains = itertools.count(os.getpid() % 80)


@pytest.fixture(scope="session")
def ros_python():
    if not os.environ.get("PFMHR_ROS_PYTHON"):
        pytest.skip("PFMHR_ROS_PYTHON is not set; `make test` sets it")
    return str(Path(os.environ["PFMHR_ROS_PYTHON"]).absolute())


@pytest.fixture(scope="session")
def install(ros_python, tmp_path_factory):
    workspace = tmp_path_factory.mktemp("ws")
    shutil.copytree(SOURCES, workspace / "src")
    subprocess.run([ros_python, "-m", "colcon", "build", "--merge-install"], cwd=workspace, check=True)
    return workspace / "install"


class Running:
    def __init__(self, ros_python, install, prefix, folder):
        self._python, self._install, self._prefix, self.folder = ros_python, install, prefix, folder
        self.processes = {}
        self._env = os.environ | arguments.environment({}, {"ROS_DOMAIN_ID": str(1 + next(_domains) % 100)})
        self._env |= {"ROS_HOME": str(folder), "PYTHONUNBUFFERED": "1", "OMP_NUM_THREADS": "1"}

    def _spawn(self, name, *command):
        sourced = ["sh", "-c", '. "$0" && exec "$@"', self._install / "local_setup.sh"]
        with (self.folder / f"{name}.log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [*self._prefix, *sourced, *command],
                env=self._env,
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )

    def native(self, name, *words):
        """The `pfmhr` command on the tests' own Python, which has Cyclone DDS."""
        self._spawn(name, sys.executable, "-m", "pfmhr_cli", *words)

    def tell(self, name, *lines):
        self.processes[name].stdin.write("".join(f"{line}\n" for line in lines).encode())
        self.processes[name].stdin.flush()

    def start(self, node):
        if node.arguments:
            return self.native(node.executable, *node.arguments)
        parameters = self.folder / f"{node.executable}.yaml"
        parameters.write_text(json.dumps({"/**": {"ros__parameters": node.parameters}}))
        executable = self._install / "lib" / node.package / node.executable
        return self._spawn(node.executable, executable, "--ros-args", "--params-file", parameters)

    def launch(self, build=graph.sim2sim, **words):
        """Start our nodes of the graph that the launch files would start."""
        given = {name: str(value) for name, value in words.items()} | {"out": str(self.folder)}
        for node in build(given, self.folder / "robot.sock"):
            if node.package.startswith("pfmhr"):
                self.start(node)

    def script(self, name, *words):
        self._spawn(name, self._python, Path(__file__).parent / f"{name}.py", *map(str, words))

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def await_log(self, name, text, count=1):
        deadline = time.monotonic() + PATIENCE
        while (alive := self.processes[name].poll() is None) and self.log(name).count(text) < count:
            assert time.monotonic() < deadline, self.log(name)
            time.sleep(0.1)
        assert alive or self.log(name).count(text) >= count, self.log(name)

    def status(self, name, after=None):
        """The exit status, after sending a signal if one is given."""
        if after:
            self.processes[name].send_signal(after)
        return self.processes[name].wait(PATIENCE)

    def close(self):
        for name in self.processes:
            self.processes[name].send_signal(signal.SIGTERM)
        for name, process in self.processes.items():
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                self.status(name, signal.SIGKILL)
            print(f"--- {name}\n{self.log(name)}")


@pytest.fixture
def ros(ros_python, install, isolated, tmp_path_factory):
    running = Running(ros_python, install, isolated, tmp_path_factory.mktemp("ros"))
    yield running
    running.close()
