"""Small data files, written without jaxms."""

import json
import struct

import numpy as np
from PIL import Image


def _compute_masked_crc(content):
    crc = 0xFFFFFFFF
    for byte in content:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def _encode_varint(value):
    value &= 2**64 - 1
    return (
        bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _encode_varint(value >> 7)
    )


def _encode_field(number, content):
    return bytes([number << 3 | 2]) + _encode_varint(len(content)) + content


def _encode_feature(values):
    if values and isinstance(values[0], bytes):
        return _encode_field(1, b"".join(_encode_field(1, value) for value in values))
    if values and isinstance(values[0], float):
        return _encode_field(2, _encode_field(1, np.float32(values).tobytes()))
    return _encode_field(3, _encode_field(1, b"".join(map(_encode_varint, values))))


def encode_tfrecord_length(length):
    return struct.pack("<Q", length) + _compute_masked_crc(struct.pack("<Q", length))


def frame_tfrecord(content):
    return encode_tfrecord_length(len(content)) + content + _compute_masked_crc(content)


def encode_tfrecord(rows):
    """Return a file with one `tf.train.Example` for each dict of lists."""
    examples = (
        b"".join(
            _encode_field(1, _encode_field(1, name.encode()) + _encode_field(2, _encode_feature(x)))
            for name, x in row.items()
        )
        for row in rows
    )
    return b"".join(frame_tfrecord(_encode_field(1, example)) for example in examples)


def _encode_voc_annotation(*class_names):
    box = "<bndbox><xmin>2</xmin><ymin>3</ymin><xmax>10</xmax><ymax>20.5</ymax></bndbox>"
    objects = (
        f"<object><name>{n}</name><difficult>1</difficult>{box}</object>" for n in class_names
    )
    return f"<annotation>{''.join(objects)}</annotation>"


def _encode_coco_annotations():
    segment = {"bbox": [1, 2, 3, 4.5], "category_id": 7, "iscrowd": 0, "area": 5}
    annotations = [
        segment
        | {"id": index, "image_id": 1, "segmentation": polygons, "segments_info": [segment]}
        | {"keypoints": [1, 2, index], "num_keypoints": 1, "caption": f"caption {index}"}
        for index, polygons in enumerate([[[1, 2, 3, 4]], [[1, 2], [3, 4, 5]]])
    ]
    images = [{"id": 2, "file_name": "b.jpg"}, {"id": 1, "file_name": "a.jpg"}]
    categories = [{"id": 7, "name": "dog", "isthing": 1}]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories})


def write_sample_files(directory):
    """Write a file of each kind that the cases in `cases.py` read."""
    manifest = [
        {
            "source": "voc/JPEGImages/a.jpg",
            "usage": usage,
            "annotation": [{"type": "modelarts/image_classification", "name": n} for n in names],
        }
        for usage, names in [("TRAIN", "z"), ("train", "bz"), ("eval", "a")]
    ]
    text_keys = "sentence1 sentence2 label label_desc label_des sentence keywords text abst"
    clue = dict.fromkeys(text_keys.split(), "文")
    target = {"span1_index": 1, "span2_index": 2, "span1_text": "u", "span2_text": "v"}
    example = {
        "z": [-1],
        "a": [1.0, 2.5],
        "s": [b"abc"],
        "m": [1, 2, 3, 2**14],
        "t": [b"a", b"bcd"],
    }
    columns = {
        "z": {"type": "int32", "rank": 0},
        "m": {"type": "int16", "rank": 2, "shape": [2, -1]},
    }
    contents = {
        "example.tfrecord": encode_tfrecord([example] * 2),
        "schema.json": json.dumps(
            {"numRows": 1, "columns": columns | {"t": {"type": "string", "rank": 1}}}
        ),
        "quoted.csv": 'b,a\n1,"x,""y"""\r\n\n2,"p\nq"\n',
        "typed.csv": "1;2.5;x\n-3;1e3;y z",
        "clue.json": json.dumps(
            clue | {"id": 3, "idx": 4, "keyword": ["p", "q"], "target": target}
        ),
        "coco.json": _encode_coco_annotations(),
        "manifest.json": "\n".join(map(json.dumps, manifest)),
        "vocab.txt": "b,1\na,2\nc,3\n",
        "vectors.txt": "a 1 2\nB 3.5 4\n",
        "voc/Annotations/a.xml": _encode_voc_annotation("dog", "cat"),
        "voc/Annotations/b.xml": _encode_voc_annotation("zebra"),
        "voc/ImageSets/Main/train.txt": "b\na\n",
        "voc/ImageSets/Segmentation/train.txt": "b\na\n",
    }
    for index, row_count in enumerate([3, 2, 4]):
        values = range(10 * index, 10 * index + row_count)
        contents[f"part{index}.tfrecord"] = encode_tfrecord({"x": [x]} for x in values)
        contents[f"part{index}.txt"] = "".join(f"{x}\n\n" for x in values)
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    images = [
        f"voc/{x}" for n in "ab" for x in (f"JPEGImages/{n}.jpg", f"SegmentationClass/{n}.png")
    ]
    for index, name in enumerate(
        [*images, "classes/a/0.png", "classes/b/0.png", "classes/b/1.png"]
    ):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (1, 1), 8 * index).save(directory / name)
