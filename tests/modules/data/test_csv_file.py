import pytest

from telo_jupyter import TeloError
from telo_jupyter.modules.data.csv_file import CsvFile

CLEAN = 'city,item,units\nZürich,"Kettle, large",007\nOslo,Toaster,\n'
SEMICOLONS = "city;item;units\nZürich;Kettle, large;007\nOslo;Toaster;\n"
ROWS = [["Zürich", "Kettle, large", "007"], ["Oslo", "Toaster", ""]]


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "sales.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        file = CsvFile(path)
        return file.columns, list(file.rows()), file.notes

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(";", "|"),
        SEMICOLONS.replace(";", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        f"sep=;\n{SEMICOLONS}",
        f"Sales, by city\n{SEMICOLONS}",
        f"Sales,,\nExported:,1 May,\n,,\n{CLEAN}",
        f"# Sales, by city\n{CLEAN}",
        f"{CLEAN}city,item,units\n",
        f"```csv\n{CLEAN}```\n",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, content):
    assert read(content) == (["city", "item", "units"], ROWS, [])


def test_a_total_and_a_footnote_are_left_out_and_named(read):
    _, rows, notes = read(f"{CLEAN}Total,,7\n\nSource: the shop\n")
    assert rows == ROWS
    assert [note.split(" was ")[0] for note in notes] == [f"Line {n} of sales.csv" for n in (4, 6)]


def test_rows_that_only_look_like_a_footer_are_kept(read):
    rows = read("firm,country\nTotal,\n\nShell\nTotal,France\n")[1]
    assert rows == [["Total", ""], ["Shell", ""], ["Total", "France"]]


@pytest.mark.parametrize(
    ("content", "count"),
    [
        ("review,label\r\r\nGood,pos\r\r\nBad,\r\r\nFine,\r\r\n", 3),
        ("review,label\nGood,pos\n\n" + "Bad,\n" * 11, 12),
        ("id,label\n1,pos\n\n2,\n", 2),
    ],
)
def test_rows_that_have_no_label_yet_are_no_footnotes(read, content, count):
    _, rows, notes = read(content)
    assert (len(rows), notes) == (count, [])


@pytest.mark.parametrize("cell", ["f() {\n" + "\tx = 1;\n" * 12 + "}", "|a|b|\n|-|-|\n|1|2|"])
def test_signs_in_a_cell_of_many_lines_are_no_separator(read, cell):
    assert read("id,answer\n" + f'1,"{cell}"\n' * 3)[:2] == (["id", "answer"], [["1", cell]] * 3)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("#,name,notes\n1,Ann,\n2,Bo,\n", ["#", "name", "notes"]),
        ("id,tags,note\n1,a|b\n2,c|d,x\n3,e|f\n", ["id", "tags", "note"]),
        ("Where,,Sold,\ncity,shop,units,price\nOslo,A,1,2\n", ["city", "shop", "units", "price"]),
    ],
)
def test_the_header_is_found(read, content, columns):
    assert read(content)[0] == columns


def test_every_column_gets_a_name_of_its_own(read):
    assert read(",a,,A, b \n0,1,2,3,4\n")[0] == ["column_1", "a", "column_3", "A_2", "b"]


def test_one_column_is_not_split_at_a_sign_in_a_text(read):
    assert read("review\nGood; short\nBad\n")[:2] == (["review"], [["Good; short"], ["Bad"]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n,\n", "is empty"),
        (CLEAN.encode("cp1252"), "is not UTF-8 text"),
        (f"{CLEAN}Graz,Mixer, small,2\n", "has 4 values in line 4, but its header has 3 names"),
        (f'{CLEAN}Graz,"Mixer,2\nLima,Pan,3\n', "from line 4.*quotation marks"),
        ("review\nGood, short\nBad, long\n", "2 values in line 2, but its header has 1 name: rev"),
        ("id,review\n1,Good, short, fine\n2,Bad, long, dull\n", "has 2 names: id, review"),
        ("1,2\n3,4\n", "only numbers where its header should be"),
        ("price\n1,5\n2,5\n", "only numbers where its header should be"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(read, content, message):
    with pytest.raises(TeloError, match=f"sales.csv .*{message}"):
        read(content)
