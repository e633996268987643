"""CSV and text files as editors and spreadsheets save them."""

import pytest

import jaxms.dataset as ds
from tests.dataset.helpers import read_column, read_rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings_give_the_same_rows(tmp_path, encoding, newline):
    path = tmp_path / "a[1].csv"
    path.write_text('n,name\n1,"é, ""世"""\n\n,x\u2028y\n\n', encoding, newline=newline)
    dataset = ds.CSVDataset(path, column_defaults=[7, ""], shuffle=False)
    assert (dataset.get_col_names(), len(dataset)) == (["n", "name"], 2)
    assert read_rows(dataset) == [[1, 'é, "世"'], [7, "x\u2028y"]]
    lines = read_column(ds.TextFileDataset(path, shuffle=False))
    assert lines == ["n,name", '1,"é, ""世"""', ",x\u2028y"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n世,3\n".encode("gbk"), "line 3 .*UTF-8"),
        ("a,b\n".encode("utf-16-le"), "line 1 .*UTF-8"),
        (b"a,b\n1;2\n", "line 2 .*1 field"),
        (b'a,b\n1,"2\n3,4\n', "line 2 .*quotes"),
        (b"a,b\n1,2\n1.5,2\n", "line 3 .*'a'.*not an integer"),
        (b"a,b\n1,3000000000\n", "line 2 .*'b'"),
    ],
)
def test_invalid_csv_names_the_line_and_the_cause(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(RuntimeError, match=message):
        read_rows(ds.CSVDataset(tmp_path / "a.csv", column_defaults=[0, 0]))


def test_files_with_different_headers_raise(tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,2\n")
    (tmp_path / "2.csv").write_text("b,a\n2,1\n")
    with pytest.raises(RuntimeError, match=r"2\.csv.*header"):
        read_rows(ds.CSVDataset(tmp_path / "*.csv"))


@pytest.mark.parametrize("shuffle", [ds.Shuffle.GLOBAL, ds.Shuffle.FILES])
def test_shuffled_shards_cover_all_lines(tmp_path, shuffle):
    lines = [f"{index:02}" for index in range(20)]
    for start, stop in [(0, 1), (1, 9), (9, 9), (9, 20)]:
        (tmp_path / f"{start}-{stop}.txt").write_text("\n".join(lines[start:stop]))
    shards = [ds.TextFileDataset(tmp_path / "*", None, 2, shuffle, 3, i) for i in range(3)]
    for _ in range(3):
        columns = list(map(read_column, shards))
        assert list(map(len, columns)) == [7] * 3
        assert sorted({line for column in columns for line in column}) == lines
