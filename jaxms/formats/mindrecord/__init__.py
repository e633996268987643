"""MindRecord, version 3.0. A dataset is one or more shards, each with an SQLite index beside it.

A shard is a JSON header followed by pages of one size. A row is two length-prefixed records: its
scalars and strings as MessagePack in a raw page, and its arrays and bytes in a blob page.
"""

from jaxms.formats.mindrecord.reader import RecordReader
from jaxms.formats.mindrecord.schema import RecordSchema
from jaxms.formats.mindrecord.writer import RecordWriter
