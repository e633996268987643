"""Expressions that give the same results in MindSpore and jaxms. To record MindSpore's:

python -m tests.dataset.cases
"""

import contextlib
import importlib
import json
import pathlib
import tempfile

import numpy as np

from tests.dataset.files import write_sample_files

RECORDING_PATH = pathlib.Path(__file__).with_name("recorded.json")
MINDRECORD_SCHEMA = {
    "name": {"type": "string"},
    "label": {"type": "int32"},
    "weight": {"type": "float32"},
    "id": {"type": "int64"},
    "data": {"type": "bytes"},
    "ids": {"type": "int64", "shape": [-1]},
    "matrix": {"type": "int32", "shape": [2, -1]},
    "point": {"type": "float64", "shape": [2]},
}


def make_mindrecord_row(index):
    return {
        "name": f"名{index}",
        "label": index % 3 - 1,
        "weight": 0.1 * index,
        "id": 2**40 + index,
        "data": b"ab\0c" * (index + 1),
        "ids": np.array([1, -129, 2**15, -(2**31) - 1, 2**63 - 1, -(2**63)][: index % 6 + 1]),
        "matrix": np.array([[127, -128], [index, 40000]], np.int32),
        "point": np.array([0.1, index]),
    }


def write_mindrecord(mindrecord, path, row_count=6, shard_count=2, page_size=2**15):
    writer = mindrecord.FileWriter(str(path), shard_count)
    writer.set_header_size(2**14)
    writer.set_page_size(page_size)
    writer.add_schema(MINDRECORD_SCHEMA, "description")
    writer.write_raw_data(list(map(make_mindrecord_row, range(row_count))))
    writer.commit()


def _call_method(owner, method_name, *args):
    getattr(owner, method_name)(*args)
    return owner


EXPRESSIONS = [
    line.strip()
    for line in r"""
    ds.MindDataset("mind0", shuffle=False)
    ds.MindDataset(["mind1"], ["label", "data", "name"], shuffle=False)
    [ds.MindDataset("mind1", ["id"], shuffle=False, num_shards=4, shard_id=i) for i in range(4)]
    [ds.MindDataset("mind0", ["id"], sampler=ds.DistributedSampler(2, i, False)) for i in range(2)]
    [ds.MindDataset("mind0", ["label", "ids"], None, False, 4, i, None, {"label": 9, "ids": np.arange(2)}, 2) for i in range(4)]
    ds.MindDataset("mind0", ["id"], shuffle=False, num_samples=2)
    ds.MindDataset("mind0", ["id"], sampler=ds.SubsetSampler([4, 1]))
    ds.MindDataset("mind0", ["id"], num_shards=4, shard_id=0, padded_sample={"id": 0}, num_padded=1)
    ds.MindDataset("mind0", ["missing"])
    ds.MindDataset("missing")
    list(mindrecord.FileReader("mind0").get_next())
    [(r.len(), r.schema(), list(r.get_next())) for r in [mindrecord.FileReader(["mind1"], 1, ["ids", "name"])]]
    mindrecord.FileWriter("mind", 0)
    mindrecord.FileWriter("other").add_schema({"x": {"type": "uint8"}})
    call(rows([(np.uint8([1, 2]), np.uint32(1), "s", np.float16([[1, 2]]), np.bool_(1), b"xy")], list("abcdef")), "save", "saved") and ds.MindDataset("saved")
    ds.TFRecordDataset("example.tfrecord")
    ds.TFRecordDataset("example.tfrecord", columns_list=["z", "a"], num_samples=1)
    ds.TFRecordDataset("example.tfrecord", "schema.json")
    ds.TFRecordDataset("example.tfrecord", call(call(ds.Schema(), "add_column", "z", ms.int32, []), "add_column", "a", "float64"))
    ds.TFRecordDataset("example.tfrecord", call(ds.Schema(), "add_column", "m", "int64", [3]))
    ds.TFRecordDataset("missing*")
    [ds.TFRecordDataset("part*.tfrecord", shuffle=False, num_parallel_workers=n) for n in (1, 2)]
    [ds.TFRecordDataset("part*.tfrecord", None, None, None, 1, False, 2, i) for i in range(2)]
    [ds.TFRecordDataset("part*.tfrecord", None, None, None, 1, False, 4, i, True) for i in range(4)]
    ds.TFRecordDataset("part*.tfrecord", num_shards=4, shard_id=0)
    [ds.TextFileDataset("part*.txt", None, 1, False, 2, i) for i in range(2)]
    ds.CSVDataset("quoted.csv", shuffle=False)
    ds.CSVDataset("typed.csv", ";", [0, 0.0, ""], ["i", "f", "s"], shuffle=False)
    ds.CSVDataset("typed.csv", ";", None, ["i", "f"])
    [ds.CLUEDataset("clue.json", t, u) for t in "AFQMC TNEWS IFLYTEK CMNLI WSC CSL".split() for u in ("train", "test")]
    [ds.CocoDataset("voc/JPEGImages", "coco.json", t, decode=True) for t in "Detection Stuff Panoptic Keypoint Captioning".split()]
    ds.CocoDataset("voc/JPEGImages", "coco.json", decode=True, extra_metadata=True).rename("_meta-filename", "name")
    ds.CocoDataset("voc/JPEGImages", "coco.json", "Panoptic").get_class_indexing()
    ds.VOCDataset("voc", shuffle=False, decode=True, extra_metadata=True)
    ds.VOCDataset("voc", "Detection", shuffle=False, decode=True)
    ds.VOCDataset("voc", "Detection", class_indexing={"dog": 5}, decode=True)
    ds.ManifestDataset("manifest.json", shuffle=False, decode=True)
    ds.ImageFolderDataset("classes", sampler=ds.PKSampler(2)).project("label")
    rows([[1], [2]])
    rows([{"a": i, "b": np.ones(2), "c": "s"} for i in range(2)]).batch(2)
    rows([({"a": np.arange(2)}, 1)], ["x", "y"]).map(lambda x: {"b": x["a"] + 1}, "x")
    ragged().padded_batch(4, pad_info={})
    ragged().padded_batch(4, True, pad_info={"x": ([3], 9)})
    ragged().padded_batch(4)
    ragged().bucket_batch_by_length(["x"], [3, 5], [2, 2, 3], pad_info={"x": ([None], -1)})
    ragged().bucket_batch_by_length(["x"], [3, 8], [2, 2, 3], None, {"x": ([None], -1)}, True)
    ragged().bucket_batch_by_length(["n"], [3], [2, 3], lambda n: int(n), drop_remainder=True)
    ds.NumpySlicesDataset({"x": [[1], [2, 3]]}, shuffle=False)
    rows(range(9)).batch(lambda info: info.get_batch_num() + 1)
    [call(rows(range(5)) + ds.PaddedDataset([{"x": np.array(-1)}]), "use_sampler", ds.DistributedSampler(3, i, False)) for i in range(3)]
    rows([(1, 2)], ["a", "b"]) + rows([(1, 2)], ["b", "a"])
    rows([(1, 2)], ["a", "b"]).rename("a", "b")
    call(rows(range(9), num_samples=7), "add_sampler", ds.DistributedSampler(2, 1, False))
    call(rows(range(9)), "use_sampler", ds.SequentialSampler(6, 2))
    rows(range(3), shuffle=None, sampler=ds.WeightedRandomSampler([0, 1, 0], 7))
    rows(range(3), shuffle=None, sampler=[2, 0])
    rows(range(7)).split([0.5, 0.25, 0.25], False)
    rows(range(3)).flat_map(lambda x: rows(range(int(x) + 1)))
    rows(range(3)).apply(lambda data: data.batch(2))
    call(rows(range(4)).batch(2), "set_init_step", 1)
    ds.GeneratorDataset([(1, 2.5)], schema=call(call(ds.Schema(), "add_column", "a", "int64"), "add_column", "b", "float64"))
    transforms.Fill(3)(np.float32([[1, 2]])), transforms.Fill("abc")(np.array(["a"]))
    transforms.PadEnd([3, 1], 7)(np.int32([[1, 2]])), transforms.PadEnd([3], "pad")(np.array(["a"]))
    transforms.Concatenate(0, np.array([9]), np.array([8]))(np.array([1, 2]), np.array([3]))
    transforms.Slice(1, slice(0, 3, 2))(np.arange(6).reshape(2, 3)), transforms.Slice([0, -1])(np.arange(4))
    [transforms.Mask(r, 1, ms.int32)(np.arange(3)) for r in transforms.Relational]
    rows(list(np.int32([3, 1, 3, 2, 1, 3])[:, None])).batch(6).map(transforms.Unique(), "x", ["x", "index", "count"])
    vocab.vocab(), vocab.tokens_to_ids("a"), vocab.tokens_to_ids(["a", "?"]), vocab.ids_to_tokens([1, 99]), vocab.ids_to_tokens(2)
    text.Vocab.from_file("vocab.txt", ",", 2, ["<pad>"], False).vocab()
    text.Vocab.from_dataset(rows([np.array(list("cabbcdcaee"))]), None, (2, None), 3, ["<unk>"]).vocab()
    text.Vocab.from_list(["a", "a"])
    text.Lookup(vocab, "[UNK]", ms.int64)(np.array([["a", "?"]])), text.Lookup(vocab)("a")
    text.Lookup(vocab)("?")
    text.ToVectors(text.Vectors.from_file("vectors.txt"), [9, 9], True)(["A", "b"])
    text.WhitespaceTokenizer(True)(sentence), text.WhitespaceTokenizer()("  ")
    text.UnicodeCharTokenizer(True)("a 世é")
    text.RegexTokenizer(r"\s+|\p{P}", r"\p{P}", True)(sentence)
    text.BasicTokenizer(with_offsets=True)(sentence)
    text.BasicTokenizer(True, True)(sentence[12:]), text.BasicTokenizer(True, preserve_unused_token=False)(sentence)
    text.BasicTokenizer(normalization_form=text.NormalizeForm.NFKC)(sentence)
    text.WordpieceTokenizer(vocab, with_offsets=True)(["unable", "x", "世"])
    text.WordpieceTokenizer(vocab, unknown_token="")(["unx"])
    text.BertTokenizer(vocab, lower_case=True)(sentence.replace("CLS", "")), text.BertTokenizer(vocab, with_offsets=True)("a unable,世")
    text.PythonTokenizer(str.split)(np.array("a b"))
    text.CaseFold()(sentence), text.NormalizeUTF8()([sentence])
    text.RegexReplace(r"(\p{Lu})(n)", "$2$1")(sentence), text.RegexReplace("a", "-", False)(["banana"])
    text.ToNumber(ms.int8)([["1", "-2"]]), text.ToNumber(ms.float32)("1.5")
    text.ToNumber(ms.int8)("300")
    text.Ngram([1, 3, 9], ("<", 5), (">", 1), "-")(["a", "b"])
    text.SlidingWindow(2)(["a", "b", "c"]), text.Truncate(2)(["a", "b", "c"])
    text.AddToken("<s>")(["a"]), text.AddToken("</s>", False)([["a"], ["b"]])
    [text.TruncateSequencePair(n)(np.arange(a), np.arange(b)) for n, a, b in [(5, 4, 4), (4, 1, 6), (4, 6, 1), (9, 2, 2)]]
    """.strip().splitlines()
]


def _describe(value):
    """Return a JSON value that has the dtypes of arrays, and the size and rows of datasets."""
    if hasattr(value, "create_dict_iterator"):
        size, rows = len(value), value.create_dict_iterator(num_epochs=1, output_numpy=True)
        return [size, [_describe(list(row.items())) for row in rows]]
    if isinstance(value, np.ndarray):
        dtype = value.dtype.kind if value.dtype.kind in "SU" else value.dtype.name
        return f"{dtype} {value.tolist()}"
    if isinstance(value, dict):
        return {key: _describe(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_describe, value))
    return repr(value) if isinstance(value, bytes) else value


def make_namespace(package):
    """Write the files to the working directory, and return the names that the expressions use."""
    paths = {"ms": "", "ds": ".dataset", "mindrecord": ".mindrecord"}
    paths |= {name: f".dataset.{name}" for name in ("text", "transforms")}
    names = {name: importlib.import_module(package + path) for name, path in paths.items()}
    write_sample_files(pathlib.Path())
    write_mindrecord(names["mindrecord"], "mind")

    def make_dataset(source, columns="x", **options):
        return names["ds"].GeneratorDataset(source, columns, **{"shuffle": False} | options)

    tokens = ["a", "un", "##able", "cafe", "世", ",", "[CLS]"]
    return names | {
        "np": np,
        "call": _call_method,
        "rows": make_dataset,
        "ragged": lambda: make_dataset(
            [(np.arange(n), n) for n in (1, 5, 2, 3, 7, 1, 4)], ["x", "n"]
        ),
        "vocab": names["text"].Vocab.from_list(tokens, ["[UNK]"]),
        "sentence": "Unable [CLS],  Café\u3000世界\tＡß$5[unused7]",
    }


def evaluate_expression(expression, namespace):
    try:
        return _describe(eval(expression, namespace))
    except Exception as error:
        return {
            "raises": "RuntimeError" if isinstance(error, RuntimeError) else type(error).__name__
        }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        namespace = make_namespace("mindspore")
        results = {code: evaluate_expression(code, namespace) for code in EXPRESSIONS}
    lines = (
        json.dumps({code: result}, ensure_ascii=False)[1:-1] for code, result in results.items()
    )
    RECORDING_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
