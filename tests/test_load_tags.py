"""Reading exports."""

import csv
import gzip
import json
import sys
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import streams
from hypothesis import given, settings
from hypothesis import strategies as st

from drift_sklearn import DriftAwareMultiLabel
from drift_sklearn.datasets import load_tags

TEXTS = ["Printer jams", 'The "naïve" fix,\nagain; really', "NA"]
TAGS = [["C++", "good first issue", "007"], [], ["null"]]
TIMES = [datetime(2025, 1, 5, 8, 5), datetime(2025, 1, 31, 0, 0), datetime(2025, 11, 2, 16, 40)]
FRAME = pd.DataFrame({"at": TIMES, "text": TEXTS, "tags": TAGS})
CSV = FRAME.assign(tags=list(map("|".join, TAGS))).to_csv(index=False, lineterminator="\n")
RECORDS = json.loads(FRAME.to_json(orient="records", date_format="iso"))
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.fixture
def load(tmp_path):
    def load(content, name="a.csv", **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_tags(
            tmp_path / name, **{"text": "text", "tags": "tags", "time": "at"} | options
        )

    return load


def table(**columns):
    n_rows = len(next(iter(columns.values())))
    plain = {"at": "2025-01-01", "text": list(map(str, range(n_rows))), "tags": "a"}
    return pd.DataFrame(plain | columns).to_csv(index=False)


def assert_is_the_tickets(loaded):
    assert (loaded.data, loaded.target, loaded.time.tolist()) == (TEXTS, TAGS, TIMES)


FILES = {
    "plain.csv": CSV,
    "windows.CSV": "\ufeff" + CSV.replace("\n", "\r\n"),
    "header.csv": CSV.replace("at,text,tags", 'At , "TEXT", Tags'),
    "titles.csv": 'sep=,\n"Tickets, all"\n\n,,\n' + CSV + ",,\n  \n\n",
    "end-delimiters.csv": CSV.replace("007\n", "007,\n"),
    "two-pages.csv": CSV.replace("007\n", "007\nat,text,tags\n"),
    "accents.csv": CSV.replace("ï", "i\u0308").replace("r j", "r\xa0j").replace("d f", "d\xa0f"),
    "semicolons.csv": FRAME.to_csv(sep=";", quoting=csv.QUOTE_ALL),
    "newest-first.tsv": FRAME[::-1].to_csv(sep="\t"),
    "lines.jsonl": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "old-mac.jsonl": LINES.replace("\n", "\r"),
    "lines.json": LINES.replace(', "tags": []', ""),
    "array.json": json.dumps(RECORDS, indent=2),
    "array.jsonl": json.dumps(RECORDS),
    "page.json": json.dumps({"users": [{"id": 1}] * 9, "tickets": RECORDS, "next": None}, indent=1),
    "pages.ndjson": "\n".join(json.dumps({"items": one}) for one in (RECORDS[:1], RECORDS[1:], [])),
    "arrays.json": json.dumps(RECORDS[:2]) + json.dumps(RECORDS[2:]) + "[]",
    "array-of-arrays.json": json.dumps([RECORDS[:2], [], RECORDS[2:]]),
    "array-of-pages.json": json.dumps([{"items": one} for one in (RECORDS[:1], [], RECORDS[1:])]),
    "deep-page.json": json.dumps({"data": {"issues": {"nodes": RECORDS}}}),
    "indented.json": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "cases.jsonl": LINES.replace('"tags"', '"Tags"', 1).replace('"at"', '"AT"', 2),
    "columns.json": FRAME.to_json(date_format="iso"),
    "lists.parquet": FRAME.to_parquet(),
    "dates-as-index.parquet": FRAME.set_index("at").to_parquet(),
    "packed-inside.parquet.gz": FRAME.to_parquet(compression="gzip"),
    "packed-outside.parquet.gz": gzip.compress(FRAME.to_parquet()),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_of_file_gives_the_same_rows(load, name):
    assert_is_the_tickets(load(FILES[name], name))


@pytest.mark.parametrize("packing", ["gz", "bz2", "xz", "zip"])
def test_compressed_files_whole_and_cut_short(load, tmp_path, packing):
    FRAME.to_csv(tmp_path / f"a.csv.{packing}")
    lines = {"orient": "records", "lines": True, "date_format": "iso"}
    FRAME.to_json(tmp_path / f"a.jsonl.{packing}", **lines)
    for name in (f"a.csv.{packing}", f"a.jsonl.{packing}"):
        assert_is_the_tickets(load(None, name))
        with pytest.raises(ValueError, match="damaged"):
            load((tmp_path / name).read_bytes()[:-30], name)


@pytest.mark.parametrize(("content", "name"), [(CSV, "a.csv"), (LINES, "a.jsonl")])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_asked_for(load, content, name, encoding):
    content = content.replace("\\u00ef", "ï").encode(encoding)
    with pytest.raises(ValueError, match="Pass encoding"):
        load(content, name)
    assert_is_the_tickets(load(content, name, encoding=encoding))


@pytest.mark.parametrize("name", ["a.json", "a.parquet"])
def test_nested_fields_and_tags_as_objects(load, name):
    labels = [{"nodes": [{"id": 1, "name": tag} for tag in row]} for row in TAGS]
    nested = FRAME[["at"]].assign(
        fields=[{"text": t, "tags": y} for t, y in zip(TEXTS, labels, strict=True)]
    )
    content = (
        nested.to_json(orient="records", date_format="iso")
        if "json" in name
        else nested.to_parquet()
    )
    assert_is_the_tickets(load(content, name, text="fields.text", tags="fields.tags.nodes"))
    assert_is_the_tickets(load(content, name, text="fields.text", tags="fields.tags.nodes.name"))
    with pytest.raises(ValueError, match=r"row 1 has .* as 'column\.field'"):
        load(content, name, text="fields.text", tags="fields")


@pytest.mark.parametrize("name", ["a.json", "a.parquet"])
def test_a_null_does_not_hide_the_objects_of_other_rows(load, name):
    frame = pd.DataFrame({"text": list("abc"), "f": [{"p": {"name": "High"}}, {"p": None}, None]})
    content = frame.to_json(orient="records") if "json" in name else frame.to_parquet()
    for tags in ("f.p", "F.P.name"):
        assert load(content, name, tags=tags, time=None).target == [["High"], [], []]
    with pytest.raises(ValueError, match=r"row 1 has .* an object, not text"):
        load(content, name, text=["text", "f.p"], tags="f.p", time=None)


def test_no_field_is_lost_where_records_differ(load):
    def tags(*records, name="f.y"):
        content = json.dumps([{"text": "a"} | record for record in records])
        return load(content, "a.json", tags=name, time=None).target

    rows = {"f": {"y": "a"}}, {"F": {"Y": "b"}, "f": None}, {"f.y": "c"}, {"f": []}
    assert tags(*rows) == [["a"], ["b"], ["c"], []]
    assert tags({"Y": "a", "y": "b"}, name="y") == [["b"]]
    with pytest.raises(ValueError, match="row 2 has nothing in 'y'"):
        tags({"Y": "a", "y": "b"}, {"Y": "c"}, name="y")
    with pytest.raises(ValueError, match="row 2 has 'b' in 'f', where other rows have an object"):
        tags({"f": {"y": "a"}}, {"f": "b"})


def test_a_folder_of_parquet_files(load, tmp_path):
    for k, part in enumerate([FRAME[1:2].drop(columns="tags"), FRAME[:1], FRAME[2:]]):
        (tmp_path / f"all/part={k}").mkdir(parents=True)
        part.to_parquet(tmp_path / f"all/part={k}/0.parquet", index=False)
    (tmp_path / "all/_SUCCESS").touch()
    assert_is_the_tickets(load(None, "all"))
    assert load(None, "all", tags="part").target == [["1"], ["0"], ["2"]]


@pytest.mark.parametrize(
    "texts", [['"Pay fails', 'screen 15"', "ok"], ['"Units" of mass', '"Why?"', '"a" or "b"']]
)
def test_quotes_in_a_tsv_file_with_or_without_quoting(load, texts):
    plain = "text\ttags\n" + "".join(f"{text}\ta\n" for text in texts)
    for content in plain, pd.DataFrame({"text": texts, "tags": "a"}).to_csv(sep="\t"):
        assert load(content, time=None).data == texts


def test_ambiguous_quotes_are_settled_by_quoted(load):
    content = 'text\ttags\n"a"\tx\n"b\ty\nc"\tz\n'
    with pytest.raises(ValueError, match=r"row 3 has .* quoted=False"):
        load(content, time=None)
    assert load(content, time=None, quoted=False).data == ['"a"', '"b', 'c"']
    assert load(content, time=None, quoted=True).data == ["a", "b\ty\nc"]


def test_gaps_and_numbers_in_typed_files(load):
    frame = pd.DataFrame({"a": ["x", None], "b": [None, 404], "tags": [[7, None, 7], None]})
    for content, name in (frame.to_json(orient="records"), "a.json"), (frame.to_parquet(), "a.pq"):
        loaded = load(content, name, text=["a", "b"], time=None)
        assert (loaded.data, loaded.target, loaded.time) == (["x", "404"], [["7"], []], None)


@pytest.mark.parametrize("header", ["tags,tags ,tags", "Tags,Tags.1,Tags.2"])
def test_repeated_columns_hold_one_tag_each(load, header):
    loaded = load(f'text,{header},text\na,"x, y",z,,b\nc,,,p q,\nd,p,p,,e', time=None)
    assert loaded.data == ["a\nb", "c", "d\ne"]
    assert loaded.target == [["x, y", "z"], ["p q"], ["p"]]
    with pytest.raises(ValueError, match=r"Pass separator='\|'"):
        load(f"text,{header}\na,x|y,x,", time=None)


def test_texts_come_through_whole(load):
    texts, limit = (
        ["log " * 100_000 + "end", "a\0b", "007", "1.0", "# no comment"],
        csv.field_size_limit(),
    )
    assert load("text,tags\n" + "".join(f"{text},a\n" for text in texts), time=None).data == texts
    assert csv.field_size_limit() == limit
    loaded = load('text\ttags\n"Save" fails\t\\N\n"half\ta\n', time=None)
    assert (loaded.data, loaded.target) == (['"Save" fails', '"half'], [[], ["a"]])


@pytest.mark.parametrize(
    "cells",
    [
        ["|C++|good first issue|007|", "", "|null|"],
        [" C++ , good first issue,007,,007", " ", "null"],
        ['C++,"good first issue",007', "", "null"],
        ["C++; good first issue; 007", "", "null"],
        ["C++\ngood first issue\n007", "", "null"],
        ["<C++><good first issue><007>", "", "<null>"],
        ["&lt;C++&gt;&lt;good first issue&gt;&lt;007&gt;", "", "&lt;null&gt;"],
        ['{C++,"good first issue",007}', "{NULL}", '{"null"}'],
        ["[C++, good first issue, 007]", "[nan]", "['null']"],
        ["{'C++', 'good first issue', '007'}", "set()", "('null',)"],
        [repr(TAGS[0]), "nan", "[np.str_('null')]"],
        [str(np.array(row)) for row in TAGS],
        [json.dumps(row) for row in TAGS],
        [json.dumps([{"title": tag, "open": True} for tag in row]) for row in TAGS],
        [repr([{"name": tag, "color": None} for tag in row]) for row in TAGS],
    ],
)
def test_every_form_of_cell_gives_the_same_tags(load, cells):
    assert load(table(tags=cells)).target == TAGS


names = st.text(st.sampled_from("ab ,|;'\"\\[]{}<>:é😀"), min_size=1, max_size=5)


@settings(max_examples=200)
@given(
    rows=st.lists(st.lists(names.filter(lambda tag: tag == tag.strip()), unique=True), min_size=1),
    write=st.sampled_from([repr, json.dumps, lambda row: str(np.array(row))]),
)
def test_any_list_that_went_through_a_csv_file_reads_back(load, rows, write):
    assert load(table(tags=list(map(write, rows)))).target == rows


@pytest.mark.parametrize(
    ("cells", "row", "separator", "tags"),
    [
        (["a|b", "c,d"], 3, "|", [["a", "b"], ["c,d"]]),
        (["vip late", "vip"], 2, " ", [["vip", "late"], ["vip"]]),
        (["high risk", "risk"], 2, "|", [["high risk"], ["risk"]]),
        (["a log-in", "log-in b"], 2, " ", [["a", "log-in"], ["log-in", "b"]]),
        (["a b c", "a c"], 2, " ", [["a", "b", "c"], ["a", "c"]]),
        (["[1 2]", "[2]"], 2, " ", [["1", "2"], ["2"]]),
        (["x", "Parts (mice, keys)"], 3, "|", [["x"], ["Parts (mice, keys)"]]),
        (["a::b", "[WIP]"], 3, "::", [["a", "b"], ["[WIP]"]]),
    ],
)
def test_ambiguous_tags_are_settled_by_separator(load, cells, row, separator, tags):
    with pytest.raises(ValueError, match=f"row {row} has .*ass separator"):
        load(table(tags=cells))
    assert load(table(tags=cells), separator=separator).target == tags


def test_a_mark_belongs_to_a_tag_if_the_column_shows_it(load):
    assert load(table(tags=["help wanted", "bug"])).target == [["help wanted"], ["bug"]]
    cells = [f"a|b{k}" for k in range(30)]
    assert load(table(tags=[*cells, "a|Acme, Inc."])).target[-1] == ["a", "Acme, Inc."]
    with pytest.raises(ValueError, match="row 32 has 'a, b1'"):
        load(table(tags=[*cells, "a, b1"]))


def test_names_that_share_a_word_are_not_ambiguous(load):
    cells = ["feature request", "bug report", "support request", "question"]
    assert load(table(tags=cells)).target == [[cell] for cell in cells]


@pytest.mark.parametrize("more", [[], ["Sales, Asia"]])
def test_the_likelier_separator_is_suggested_first(load, more):
    with pytest.raises(ValueError, match=r"Pass separator='\|' .*, or separator=','"):
        load(table(tags=["a|b", "Sales, Europe", *more]))


def test_rows_do_not_share_a_list(load):
    first, second = load(table(tags=["a", "a"])).target
    assert first == second and first is not second


@pytest.mark.parametrize(
    "cells",
    [
        *(
            [moment.strftime(form) for moment in TIMES]
            for form in (
                "%d/%m/%Y %H:%M",
                "%m/%d/%y %I:%M:%S %p",
                "%d.%m.%Y, %H:%M",
                "%Y/%m/%d %H:%M",
                "%d/%b/%y %I:%M %p",
                "%B %d, %Y at %I:%M%p",
                "%a, %d %b %Y %H:%M:%S GMT",
                "%a %b %d %H:%M:%S +0000 %Y",
                "%Y-%m-%d %H:%M:%S.%f UTC",
                "%Y年%m月%d日 %H:%M",
            )
        ),
        ["1/5/2025 8:05", "1/31/2025", "11/2/2025 16:40:00"],
        ["2025-01-05T09:05+01:00", "2025-01-30 19:00:00-05", "2025-11-02T16:40:00.000Z"],
        *(
            np.array(TIMES, f"datetime64[{unit}]").astype(np.int64)
            for unit in ("s", "ms", "us", "ns")
        ),
        np.array(TIMES, "datetime64[s]").astype(np.int64) * 1.0,
    ],
)
def test_every_form_of_date_gives_the_same_times(load, cells):
    assert load(table(at=cells)).time.tolist() == TIMES


def test_typed_dates(load):
    zoned = FRAME.assign(at=FRAME["at"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    assert_is_the_tickets(load(zoned.to_parquet(), "a.parquet"))
    days = load(FRAME.assign(at=FRAME["at"].dt.date).to_parquet(), "a.parquet").time
    assert days.tolist() == [moment.replace(hour=0, minute=0) for moment in TIMES]
    with pytest.raises(ValueError, match=r"row 2 has .* no date"):
        load(FRAME.assign(at=[TIMES[0], None, TIMES[2]]).to_parquet(), "a.parquet")


@pytest.mark.parametrize(
    ("cells", "date_format", "last"),
    [
        (["01/01/2025", "02/03/2025"], "%d/%m/%Y", "2025-03-02"),
        (["01/01/2025", "02/03/2025 10:30"], "%m/%d/%Y", "2025-02-03T10:30"),
        (["25/01/13", "25/02/14"], "%y/%m/%d", "2025-02-14"),
        (["2025-01-01T00:00Z", "2025-01-02 10:00"], "ISO8601", "2025-01-02T10:00"),
        (["45658", "45659.336806"], "excel", "2025-01-02T08:05"),
        (["0", "86400"], "s", "1970-01-02"),
    ],
)
def test_ambiguous_dates_are_settled_by_date_format(load, cells, date_format, last):
    with pytest.raises(ValueError, match=r"row \d has .*Pass date_format"):
        load(table(at=cells))
    assert load(table(at=cells), date_format=date_format).time[-1] == np.datetime64(last)


@given(st.lists(st.integers(0, 3), min_size=2).filter(lambda days: len(set(days)) > 1))
def test_a_file_gives_the_same_rows_from_either_end(load, days):
    dates = [TIMES[0] + timedelta(day) for day in sorted(days)]
    texts = list(map(str, range(len(days))))
    assert load(table(at=dates)).data == texts
    assert load(table(at=dates[::-1], text=texts[::-1])).data == texts


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("", "a.csv", "empty"),
        ("at,text,tags\n", "a.csv", "no rows"),
        ("", "a.jsonl", "no rows"),
        (b"PK", "a.xlsx", "Save its sheet as CSV"),
        ("Tickets\nat;body;tags\n", "a.csv", r"no column 'text', only \['at', 'body', 'tags'\]"),
        ("at^text^tags\n", "a.csv", "Pass delimiter"),
        (CSV + "2025-12-01,cut", "a.csv", "row 5 has 2 cells"),
        (CSV + "2025-12-01,a,b,c", "a.csv", "row 5 has 4 cells"),
        ("Title\n\n" + CSV + "2025-12-01,a,b,c,d", "a.csv", "row 7 has more cells"),
        (CSV + '2025-12-01,"cut\nshort', "a.csv", "row 5 has .* quote"),
        ("at,text,tags\n1,2,3,4,5,6\n", "a.csv", "row 2 has more cells"),
        ('at\ttext\ttags\n2025-01-01\t"a"\t"cut', "a.tsv", "row 2 has .* quote"),
        (CSV + ",undated,a", "a.csv", "row 5 has '' in 'at', which is no date"),
        (table(at=["13/01/2025", "14/01/2025", "01/15/2025"]), "a.csv", "row 4 has '01/15/2025'"),
        (table(at=["2025-01-01", "2025-02-30"]), "a.csv", "row 3 has '2025-02-30'"),
        (table(at=["2025-01-01", "0001-01-01"]), "a.csv", "row 3 has '0001-01-01'"),
        (table(at=["2025-01-01", "9999-12-31"]), "a.csv", "row 3 has '9999-12-31'"),
        (table(at=["1736064300", "1736064300000"]), "a.csv", "row 3 has '1736064300000'"),
        (table(at=["2025-01-31 2:00 p.m."]), "a.csv", "row 2 .* Pass date_format"),
        (table(at=["2025-01-31 02:00 EST"]), "a.csv", "row 2 .* Pass date_format"),
        (table(tags=["['a']", "['a', 'b"]), "a.csv", "a list, but row 3 has"),
        (table(tags=["['a']", "['a', b]"]), "a.csv", "row 3 has .* not a valid list"),
        (LINES[:-9], "a.jsonl", "from line 3 on"),
        ('{"items": [{"body": "a"}]}', "a.json", r"no column 'text', only \['body'\]"),
        ("[1, 2]", "a.json", "holds 1 where an object belongs"),
        (FILES["lists.parquet"][:-9], "a.parquet", "Parquet"),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_a_bad_file_is_named_with_its_cause(load, content, name, cause):
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        load(content, name)


def test_bad_arguments_and_a_missing_extra(load, monkeypatch):
    with pytest.raises(FileNotFoundError):
        load(None)
    with pytest.raises(TypeError, match="must name columns"):
        load(CSV, text=[])
    with pytest.raises(ValueError, match="one character"):
        load(CSV, delimiter="||")
    with pytest.raises(ValueError, match=r"row 2 has .* date_format='%d/%m/%Y'"):
        load(CSV, date_format="%d/%m/%Y")
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="'files' extra"):
        load(CSV)


def test_a_model_learns_what_was_loaded(load):
    history = load(LINES.replace(":00.000", ":00.000+01:00"), "a.jsonl")
    model = DriftAwareMultiLabel().fit(history.data, history.target, time=history.time)
    model.monitor(["Printer jams"], ids=["T-4"], time="2025-12-01T10:00+01:00")
    assert sorted(model.label_names_) == ["007", "C++", "good first issue", "null"]
    assert model.report().n_pending == 1


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "column"), [("rails", "tags"), ("jser", "tags"), ("nvd", "products")]
)
def test_real_streams(name, column):
    loaded = load_tags(streams.DATA / f"{name}.csv.gz", text="text", tags=column, time="date")
    plain = pd.read_csv(streams.DATA / f"{name}.csv.gz", keep_default_na=False)
    assert list(map("|".join, loaded.target)) == plain[column].tolist()
    assert loaded.data == plain["text"].str.normalize("NFC").str.strip().tolist()
    assert (loaded.time == pd.to_datetime(plain["date"])).all()


@pytest.mark.parametrize(
    ("written", "ids"),
    [
        (["007", "7", " NA "], ["007", "7", "NA"]),
        (["17.0", "18.0", "0.0"], ["17", "18", "0"]),
        (["1.0", "1.1", "1.10"], ["1.0", "1.1", "1.10"]),
        (["12345678901234567891", "1e5", "A-1"], ["12345678901234567891", "1e5", "A-1"]),
    ],
)
def test_ids_in_text_stay_as_written_and_follow_their_rows(load, written, ids):
    content = table(Key=written, at=["2025-01-02", "2025-01-03", "2025-01-01"])
    assert load(content, ids="key").ids == [ids[2], ids[0], ids[1]]
    assert load(content, ids="key", time=None).ids == ids
    assert load(content).ids is None


@pytest.mark.parametrize("name", ["a.json", "a.parquet"])
@pytest.mark.parametrize("ids", [[2**62 + 1, 7, 8], [6.0, 7.0, 8.0], ["007", "7", "x"]])
def test_ids_that_are_whole_numbers_are_exact_integers(load, tmp_path, name, ids):
    frame = FRAME.assign(id=ids)
    if name == "a.json":
        frame.to_json(tmp_path / name, orient="records", date_format="iso")
    else:
        frame.to_parquet(tmp_path / name)
    found = load(None, name, ids="id").ids
    assert found == ids
    assert {*map(type, found)} == {str if isinstance(ids[0], str) else int}


@pytest.mark.parametrize(
    ("cell", "cause"),
    [(None, "needs an id"), (1.5, "whole number"), ("1.23457E+15", "rounded"), ([1], "a list")],
)
def test_a_cell_that_is_no_id_is_named(load, cell, cause):
    records = [row | {"id": one} for row, one in zip(RECORDS, [1, cell, 3], strict=True)]
    with pytest.raises(ValueError, match=f"row 2 has .* in 'id': .*{cause}"):
        load(json.dumps(records), "a.json", ids="id")
