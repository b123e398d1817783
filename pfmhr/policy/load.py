"""Opening a policy file."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from pfmhr.errors import InputError
from pfmhr.files import read_bytes
from pfmhr.motion.clip import Reference
from pfmhr.motion.load import load_clip
from pfmhr.policy.embedded import embedded_reference
from pfmhr.policy.metadata import PolicySpec, parse_metadata
from pfmhr.policy.network import Network, actor_graph

MAX_POLICY_MB = 500
DEMO_POLICY = Path(__file__).parent.parent / "assets" / "demo.onnx"
STANDING_POLICY = DEMO_POLICY.with_name("standing.onnx")


@dataclass(frozen=True, eq=False)
class Policy:
    """A checked policy file. It holds only data, so it can be sent to other processes."""

    path: Path
    sha256: str
    spec: PolicySpec
    graph: bytes
    embedded: Reference | None

    def network(self) -> Network:
        return Network(self.graph, self.spec.observation_size)

    def reference(self, motion: str | Path | None = None, fps: float | None = None) -> Reference:
        """The clip to follow: the file `motion` if one is given, and otherwise the policy's own."""
        if motion:
            return load_clip(motion, fps).reference()
        if fps is not None:
            raise InputError("--fps is the rate of the --motion clip, and none was given. Drop --fps.")
        if self.embedded is None:
            raise InputError(f"{self.path} has no embedded clip. Give the clip with --motion.")
        return self.embedded


def _parse(content: bytes) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node:
        raise InputError("it is not a whole ONNX model: it is cut off or another kind of file. Copy it again.")
    if any(map(onnx.external_data_helper.uses_external_data, model.graph.initializer)):
        raise InputError("its weights are in a separate file. Export it as one file.")
    return model


def load_policy(path: str | Path) -> Policy:
    """Read and check a policy. Whatever would stop it from running is refused here, before anything moves."""
    path = Path(path)
    content = read_bytes(path, "policy", MAX_POLICY_MB)
    try:
        model = _parse(content)
        spec = parse_metadata({entry.key: entry.value for entry in model.metadata_props})
        graph = actor_graph(model, spec.observation_size)
        try:
            embedded = embedded_reference(model.graph, spec)
        except (ValueError, TypeError) as error:
            raise InputError(f"its embedded clip is damaged ({error}). Export the policy again.") from None
        policy = Policy(path, hashlib.sha256(content).hexdigest(), spec, graph, embedded)
        policy.network()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return policy
