import os
from pathlib import Path

import pytest

from helpers import SHARED_POLICIES, write_policy
from pfmhr.motion.load import load_clip
from pfmhr.policy.load import load_policy
from pfmhr.prior.file import load_prior
from pfmhr.prior.score import Scorer


def pytest_configure():
    folder = os.environ.get("PFMHR_TEST_DATA")
    if folder and not Path(folder).is_dir():
        raise pytest.UsageError(f"PFMHR_TEST_DATA is {folder}, which is not a folder")


@pytest.fixture(scope="session")
def data():
    """Other people's motions, policies and robot model, which are not part of the project."""
    if not os.environ.get("PFMHR_TEST_DATA"):
        pytest.skip("PFMHR_TEST_DATA is not set")
    return Path(os.environ["PFMHR_TEST_DATA"]).absolute()


@pytest.fixture(scope="session")
def shared_policy(data):
    return lambda name: data / "policies" / SHARED_POLICIES[name][0]


@pytest.fixture(scope="session")
def unitree_mjcf(data):
    return data / "robot/g1_29dof_rev_1_0.xml"


@pytest.fixture(scope="session")
def demo():
    return load_clip("pfmhr:demo").reference()


@pytest.fixture(scope="session")
def scorer():
    return Scorer(load_prior())


@pytest.fixture
def toy_policy(tmp_path, demo):
    """Makes and loads a linear policy with the demo clip embedded; the arguments are `write_policy`'s."""
    return lambda **options: load_policy(write_policy(tmp_path / "toy.onnx", demo, **options))
