"""The examples."""

import re
import runpy
import sys
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import pandas as pd
import pytest
import streams
from dask.distributed import Client, LocalCluster

ROOT = Path(__file__).parents[1]


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    yield run
    plt.close("all")


def scores(printed):
    return [float(number) for number in re.findall(r"^Micro-F1.* (0\.\d+)$", printed, re.M)]


def test_quickstart(run):
    printed = run("quickstart.py", "--plot", "drift.png", "--report", "report.html")
    wrapped, bare = scores(printed)
    assert wrapped > bare and printed.count("took over") == 2
    assert plt.imread("drift.png").std() > 0
    assert "took over" in Path("report.html").read_text(encoding="utf-8")


TICKETS = [
    f"2026-01-{day:02},{text}"
    for day in range(1, 29)
    for text in ("refund my order,billing; null", "cannot log in,007", "hello,")
]
COLUMNS = "--date", "opened", "--text", "body", "--tags", "topics", "--separator", ";"


@pytest.mark.filterwarnings("ignore:The stream ended")
def test_quickstart_reads_a_csv_as_spreadsheets_write_it(run, tmp_path):
    (tmp_path / "clean.csv").write_text("\n".join(["opened,body,topics", *TICKETS]))
    late_first = [*TICKETS[42:], ",,", *TICKETS[:42], ""]
    messy = "\r\n".join(["Opened, body, TOPICS", *late_first])
    (tmp_path / "messy.csv").write_bytes(messy.encode("utf-8-sig"))
    printed = run("quickstart.py", "clean.csv", *COLUMNS)
    assert "84 rows and 3 labels" in printed and scores(printed)[0] > 0.8
    assert run("quickstart.py", "messy.csv", *COLUMNS) == printed


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["opened,text,topics", *TICKETS], "no column 'body'"),
        (
            ["opened,body,topics", *TICKETS, "03/04/2026,hi,a"],
            "(?s)row 86 has '03/04/2026'.*DATE_FORMAT",
        ),
        (["opened,body,topics", "2026-01-01,hi,a,b"], "row 2 has 4 cells, but the header has 3"),
        (["opened^body^topics", "2026-01-01^hi, you^a"], "--delimiter"),
        (["opened,body,topics"], "no rows"),
        (["opened,body,topics", "2026-01-01,hi,"], "No row has a tag"),
    ],
)
def test_quickstart_names_what_is_wrong_with_a_csv(run, tmp_path, lines, cause):
    (tmp_path / "bad.csv").write_text("\n".join(lines))
    with pytest.raises(SystemExit, match=cause):
        run("quickstart.py", "bad.csv", *COLUMNS)


@pytest.mark.filterwarnings("ignore:The stream ended")
@pytest.mark.parametrize("dates", [(), ("--date", "day", "--date-format", "%d/%m/%Y")])
def test_quickstart_runs_to_the_end_on_a_few_rows(run, tmp_path, dates):
    lines = ["day^title^body^tags", "03/02/2026^Café^closed^a, b", "04/05/2026^Hi^^"]
    (tmp_path / "few.csv").write_text("\n".join(lines), encoding="cp1252")
    options = "--text", "title,body", "--delimiter", "^", "--encoding", "cp1252", *dates
    printed = run("quickstart.py", "few.csv", *options, "--plot", "a.png", "--report", "a.html")
    assert "2 rows and 2 labels" in printed and ("file's order" in printed) == (not dates)
    assert plt.imread("a.png").std() > 0 and Path("a.html").stat().st_size > 0


@pytest.mark.filterwarnings("ignore:The stream ended")
def test_quickstart_sorts_by_a_column_named_date(run, tmp_path):
    (tmp_path / "up.csv").write_text("\n".join(["date,text,tags", *TICKETS]))
    (tmp_path / "down.csv").write_text("\n".join(["date,text,tags", *TICKETS[::-1]]))
    printed = run("quickstart.py", "up.csv")
    assert "file's order" not in printed and run("quickstart.py", "down.csv") == printed


def test_serving_with_mlflow(run, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    untouched, served = scores(run("serve_with_mlflow.py", "tagger"))
    assert served > untouched + 0.2


@pytest.mark.real_data
@pytest.mark.filterwarnings("ignore:The stream ended")
@pytest.mark.parametrize("name", streams.SEVEN_SETS)
def test_quickstart_on_a_file(run, name):
    wrapped, bare = scores(run("quickstart.py", streams.DATA / f"{name}.arff.gz"))
    assert wrapped >= bare - 0.003


def test_multilearn_model(run):
    frozen, wrapped = scores(run("multilearn_model.py"))
    assert wrapped > frozen + 0.2


@pytest.mark.real_data
def test_reuters_late_labels(run):
    printed = run("reuters_late_labels.py", streams.DATA / "reuters21578.csv.gz")
    assert "Resumed from a checkpoint" in printed and scores(printed)[0] > 0.7


@pytest.mark.real_data
def test_sentence_embeddings_help_and_each_text_is_encoded_once(run, tmp_path):
    texts, tags, _ = (column[-800:] for column in streams.dated("arxiv"))
    pd.DataFrame({"text": texts, "tags": map("|".join, tags)}).to_csv(tmp_path / "papers.csv")
    printed = run("sentence_embeddings.py", "papers.csv")
    words, both = scores(printed)
    assert both > words + 0.03 and f"Encoded {len(set(texts))} texts" in printed
    assert Path("tagger.joblib").stat().st_size < 10e6  # the encoder has 23 MB


@pytest.mark.slow
def test_a_cluster_gives_the_results_of_one_process():
    study = runpy.run_path(str(ROOT / "examples" / "dask_search.py"))["study"]
    with (
        LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
        joblib.parallel_config(backend="dask"),
    ):
        remote = study(n_jobs=-1)
        n_tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(n_tasks.values()) > 6
    assert remote[1:] == study(n_jobs=1)[1:]


@pytest.mark.slow
def test_a_year_of_tickets(run, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    printed = run("a_year_of_tickets.py")
    statuses = dict(re.findall(r"^(\w+): (ok|watch|act)\.", printed, re.M))
    assert len(statuses) == 12 and [one for one in statuses if statuses[one] == "act"] == ["April"]
    assert "True before erasure, and False after it" in printed
    assert "starts on 2026-10-20" in printed and "gets 'account' for ['" in printed
    precision, recall = map(float, re.findall(r"^True \w+: (.*)$", printed, re.M))
    assert precision > 0.89 and recall > 0.7
    model = joblib.load("tagger.joblib")
    assert "login" not in model.label_names_ and model.report().n_pending == 7 * 60
    assert [event.outcome for event in model.drift_events_ if event.fault] == ["resumed"]
    assert "account" in Path("report.html").read_text(encoding="utf-8")
