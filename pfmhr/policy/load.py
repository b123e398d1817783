"""Opening a policy: its ONNX file, and the files that go with it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from pfmhr.errors import InputError
from pfmhr.files import parse_yaml, read_bytes
from pfmhr.motion.clip import Reference
from pfmhr.motion.load import clips_in, load_clip
from pfmhr.policy.dialects import as_text, translated
from pfmhr.policy.embedded import embedded_reference
from pfmhr.policy.metadata import OPTIONAL, REQUIRED, PolicySpec, parse_metadata
from pfmhr.policy.network import Network, actor_graph

MAX_POLICY_MB = 500
DEMO_POLICY = Path(__file__).parent.parent / "assets" / "demo.onnx"
STANDING_POLICY = DEMO_POLICY.with_name("standing.onnx")


@dataclass(frozen=True, eq=False)
class Policy:
    """A checked policy file. It holds only data, so it can be sent to other processes."""

    path: Path
    sha256: str
    """Of the ONNX file, followed by any other file that holds its weights or settings."""
    spec: PolicySpec
    graph: bytes
    embedded: Reference | None
    own_clip: Path | None = None
    """The one clip beside its deploy.yaml."""

    def network(self) -> Network:
        return Network(self.graph, self.spec.observation_size)

    def reference(self, motion: str | Path | None = None, fps: float | None = None) -> Reference:
        """The clip to follow: the file `motion` if one is given, and otherwise the policy's own."""
        if motion := motion or (None if self.embedded else self.own_clip):
            return load_clip(motion, fps).reference()
        if self.embedded is None:
            raise InputError(f"{self.path} has no embedded clip. Give the clip with --motion.")
        if fps is not None:
            raise InputError("--fps is the rate of the --motion clip, and none was given. Drop --fps.")
        return self.embedded


class _Files:
    """Reads the files of one policy, and hashes them all."""

    def __init__(self, path: Path) -> None:
        self.path, self.digest = path, hashlib.sha256()
        self.own_clip: Path | None = None

    def _read(self, path: Path, kind: str, limit_mb: int = MAX_POLICY_MB) -> bytes:
        self.digest.update(content := read_bytes(path, kind, limit_mb))
        return content

    def model(self) -> onnx.ModelProto:
        content = self._read(self.path, "policy")
        try:
            model = onnx.load_model_from_string(content)
        except DecodeError:
            model = onnx.ModelProto()
        if not model.graph.node:
            raise InputError("it is not a whole ONNX model: it is cut off or another kind of file. Copy it again.")
        stores: dict[str, bytes] = {}
        for tensor in filter(onnx.external_data_helper.uses_external_data, model.graph.initializer):
            entry = {pair.key: pair.value for pair in tensor.external_data}
            name, start, length = entry.get("location", ""), entry.get("offset", "0"), entry.get("length", "0")
            if not (name == Path(name).name != "" and start.isdecimal() and length.isdecimal()):
                raise InputError(f"its weights are said to be in {name[:60]!r}. They must be in a file beside it.")
            if name not in stores:
                stores[name] = self._read(self.path.with_name(name), "weights")
            tensor.raw_data = stores[name][int(start) : int(start) + int(length) if int(length) else None]
            if len(tensor.raw_data) < int(length):
                raise InputError(f"its weights file {name} is cut off. Copy it again.")
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
        return model

    def metadata(self, model: onnx.ModelProto) -> dict[str, str]:
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        folders = (self.path.parent, self.path.absolute().parent.parent)
        deploy = next((file for folder in folders if (file := folder / "params/deploy.yaml").is_file()), None)
        if "dof_names" in metadata:
            metadata = translated("holosoma metadata", metadata)
        elif deploy and not metadata.keys() & set(REQUIRED):
            metadata = translated("deploy.yaml", parse_yaml(self._read(deploy, "settings", 1), deploy))
            clips = clips_in(deploy.parent)
            self.own_clip = clips[0] if len(clips) == 1 else None
        if (extra := supplement_path(self.path)).is_file():
            for key, value in parse_yaml(self._read(extra, "settings", 1), extra).items():
                if key in metadata or key not in REQUIRED + OPTIONAL:
                    raise InputError(
                        f"{extra.name} sets {key!r}, which is not a field that the policy lacks. Remove it."
                    )
                metadata[key] = as_text(value)
        return metadata


def supplement_path(policy: Path) -> Path:
    return policy.with_suffix(".metadata.yaml")


def _file_in(folder: Path) -> Path:
    found = sorted(folder.glob("*.onnx")) or sorted(folder.glob("exported/*.onnx"))
    if len(found) != 1:
        raise InputError(f"{folder} is a folder with {len(found)} ONNX files. Give the policy's file.")
    return found[0]


def load_policy(path: str | Path) -> Policy:
    """Read and check a policy. Whatever would stop it from running is refused here, before anything moves."""
    path = _file_in(Path(path)) if Path(path).is_dir() else Path(path)
    files = _Files(path)
    try:
        model = files.model()
        spec = parse_metadata(files.metadata(model), supplement_path(path).name)
        graph = actor_graph(model, spec.observation_size)
        try:
            embedded = embedded_reference(model, spec)
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"its embedded clip is damaged ({error}). Export the policy again.") from None
        policy = Policy(path, files.digest.hexdigest(), spec, graph, embedded, files.own_clip)
        policy.network()
    except InputError as error:
        raise InputError(str(error) if str(error).startswith(f"{path} ") else f"{path}: {error}") from None
    return policy
