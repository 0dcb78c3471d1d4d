"""The parts of TensorFlow's protocol buffers that tensorlet reads and writes.

They have a pool of their own, so that nothing is generated and TensorFlow can share the process.
"""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from tensorlet.formats.binary import corrupt

# Each field is `number name type`.
# `T*` repeats, `T{}` maps strings to T, and `T|` is one choice of the message's `kind`.
_MESSAGES = {
    "Dim": "1 size int64, 2 name string",
    "Shape": "2 dim Dim*, 3 unknown_rank bool",
    "Tensor": """1 dtype DataType, 2 tensor_shape Shape, 4 tensor_content bytes, 5 float_val float*,
        6 double_val double*, 7 int_val int32*, 8 string_val bytes*, 9 scomplex_val float*,
        10 int64_val int64*, 11 bool_val bool*, 12 dcomplex_val double*, 13 half_val int32*,
        16 uint32_val uint32*, 17 uint64_val uint64*""",
    "Versions": "1 producer int32, 2 min_consumer int32",
    "Extent": "1 start int64, 2 length int64|",
    "Slice": "1 extent Extent*",
    # V2 checkpoints
    "BundleHeader": "1 num_shards int32, 2 endianness int32, 3 version Versions",
    "BundleEntry": """1 dtype DataType, 2 shape Shape, 3 shard_id int32, 4 offset int64, 5 size int64,
        6 crc32c fixed32, 7 slices Slice*""",
    "ObjectReference": "1 node_id int32, 2 local_name string",
    "ObjectTensor": "1 name string, 2 full_name string, 3 checkpoint_key string",
    "BoolValue": "1 value bool",
    "Object": "1 children ObjectReference*, 2 attributes ObjectTensor*, 5 has_checkpoint_values BoolValue",
    "ObjectGraph": "1 nodes Object*",
    "CheckpointState": "1 model_checkpoint_path string, 2 all_model_checkpoint_paths string*",
    # V1 checkpoints
    "SliceMeta": "1 name string, 2 shape Shape, 3 type DataType, 4 slice Slice*",
    "SlicesMeta": "1 tensor SliceMeta*, 2 versions Versions",
    "SavedSlice": "1 name string, 2 slice Slice, 3 data Tensor",
    "SavedSlices": "1 meta SlicesMeta, 2 data SavedSlice",
    # Graphs
    "AttrList": """2 s bytes*, 3 i int64*, 4 f float*, 5 b bool*, 6 type DataType*, 7 shape Shape*,
        9 func Callee*""",
    "Attr": """1 list AttrList|, 2 s bytes|, 3 i int64|, 4 f float|, 5 b bool|, 6 type DataType|,
        7 shape Shape|, 8 tensor Tensor|, 10 func Callee|""",
    "Callee": "1 name string",
    "Node": "1 name string, 2 op string, 3 input string*, 5 attr Attr{}",
    "Argument": "1 name string, 3 type DataType",
    "OpDef": """1 name string, 2 input_arg Argument*, 3 output_arg Argument*, 17 is_stateful bool,
        20 control_output string*""",
    "Function": "1 signature OpDef, 3 node_def Node*, 4 ret string{}, 6 control_ret string{}",
    "Library": "1 function Function*",
    "Graph": "1 node Node*, 2 library Library, 4 versions Versions",
    # SavedModels
    "TensorInfo": "1 name string, 2 dtype DataType, 3 tensor_shape Shape",
    "Signature": "1 inputs TensorInfo{}, 2 outputs TensorInfo{}, 3 method_name string, 4 defaults Tensor{}",
    "Saver": """1 filename_tensor_name string, 2 save_tensor_name string, 3 restore_op_name string,
        7 version Format""",
    "MetaInfo": "4 tags string*, 5 tensorflow_version string",
    "Names": "1 value string*",
    "BytesList": "1 value bytes*",
    "Packed": "1 type_url string, 2 value bytes",
    "PackedList": "1 value Packed*",
    "Collection": "1 node_list Names|, 2 bytes_list BytesList|, 5 any_list PackedList|",
    "Variable": """1 variable_name string, 2 initializer_name string, 3 snapshot_name string,
        5 is_resource bool, 7 trainable bool""",
    "SavedVariable": "3 trainable bool",
    "SavedObject": "1 children ObjectReference*, 7 variable SavedVariable",
    "SavedObjects": "1 nodes SavedObject*",
    "AssetFile": "1 tensor_info TensorInfo, 2 filename string",
    "MetaGraph": """1 meta_info_def MetaInfo, 2 graph_def Graph, 3 saver_def Saver,
        4 collection_def Collection{}, 5 signature_def Signature{}, 6 asset_file_def AssetFile*,
        7 object_graph_def SavedObjects""",
    "SavedModel": "1 saved_model_schema_version int64, 2 meta_graphs MetaGraph*",
    # Examples
    "FloatList": "1 value float*",
    "Int64List": "1 value int64*",
    "Feature": "1 bytes_list BytesList|, 2 float_list FloatList|, 3 int64_list Int64List|",
    "Features": "1 feature Feature{}",
    "Example": "1 features Features",
}
_DATA_TYPES = """FLOAT DOUBLE INT32 UINT8 INT16 INT8 STRING COMPLEX64 INT64 BOOL QINT8 QUINT8 QINT32
BFLOAT16 QINT16 QUINT16 UINT16 COMPLEX128 HALF RESOURCE VARIANT UINT32 UINT64""".split()
# A TF1 variable's dtype is that of its value, plus this.
REF = 100

_Field = descriptor_pb2.FieldDescriptorProto


def _add_field(message: Any, number: int, name: str, kind: str) -> None:
    field, base = (
        message.field.add(name=name, number=number, label=_Field.LABEL_OPTIONAL),
        kind.rstrip("*{}|"),
    )
    if kind.endswith("{}"):
        entry = message.nested_type.add(
            name=name.title().replace("_", "") + "Entry", options={"map_entry": True}
        )
        _add_field(entry, 1, "key", "string")
        _add_field(entry, 2, "value", base)
        base = f"{message.name}.{entry.name}"
    if kind.endswith(("*", "{}")):
        field.label = _Field.LABEL_REPEATED
    if kind.endswith("|"):
        field.oneof_index = 0
        if not message.oneof_decl:
            message.oneof_decl.add(name="kind")
    if base.islower():
        field.type = getattr(_Field, f"TYPE_{base.upper()}")
    else:
        field.type = _Field.TYPE_ENUM if base in ("DataType", "Format") else _Field.TYPE_MESSAGE
        field.type_name = f".{base}"


def _declare() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="tensorlet.proto", syntax="proto3")
    values = file.enum_type.add(name="DataType").value
    values.add(name="DT_INVALID", number=0)
    for number, name in enumerate(_DATA_TYPES, 1):
        values.add(name=f"DT_{name}", number=number)
        values.add(name=f"DT_{name}_REF", number=number + REF)
    file.enum_type.add(
        name="Format", value=[{"name": name, "number": n} for n, name in enumerate(["LEGACY", "V1", "V2"])]
    )
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for position, field, kind in map(str.split, fields.split(",")):
            _add_field(message, int(position), field, kind)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)  # type: ignore[no-untyped-call, unused-ignore]
    return pool


_POOL = _declare()


def new(kind: str, /, **fields: Any) -> Any:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(kind))(**fields)


def merge(message: Any, data: bytes, path: str) -> Any:
    try:
        message.MergeFromString(data)
    except (DecodeError, UnicodeDecodeError):
        raise corrupt(path, f"its {message.DESCRIPTOR.name} record cannot be parsed") from None
    return message


def merge_text(message: Any, data: bytes, path: str) -> Any:
    from google.protobuf import text_format

    try:
        return text_format.Parse(data.decode("utf-8-sig"), message, allow_unknown_field=True)
    except (text_format.ParseError, ValueError, RecursionError) as error:
        raise corrupt(path, f"its text cannot be parsed: {str(error)[:200]}") from None


def parse(kind: str, data: bytes, path: str) -> Any:
    return merge(new(kind), data, path)


def parse_text(kind: str, data: bytes, path: str) -> Any:
    return merge_text(new(kind), data, path)
