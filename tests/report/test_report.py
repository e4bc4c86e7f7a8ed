import base64
import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from pypdf import PdfReader

from ablation.analysis.evidence import RunResult
from ablation.analysis.findings import judge
from ablation.report import fonts
from ablation.report.contents import study_document
from ablation.report.document import Table
from ablation.report.figures import draw_detections
from ablation.report.score_tables import ScoreTables


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        if data.strip() and self.tags[-1] not in ("style", "script"):
            self.texts.append(data.strip())


def svg_texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def results_of(folder):
    return json.loads((folder / "results.json").read_bytes(), parse_constant=pytest.fail)


def with_row(evidence, place, **changes):
    rows = list(evidence.rows)
    rows[place] = replace(rows[place], **changes)
    return replace(evidence, rows=tuple(rows))


@pytest.fixture(scope="module")
def demo(made_up, hostile):
    evidence = made_up(("base", *hostile), hostile, title=" ".join(hostile), profile="demo", overrides=("runs=4",))
    evidence = with_row(evidence, 1, axes={"#x $y$": "$1$"}, ranked=True, published={"psds1": 0.987})
    evidence = with_row(evidence, 2, axes={"#x $y$": "<b>"}, ranked=True)
    evidence = with_row(evidence, 5, ensemble="the top 3 checkpoints of base")
    return replace(evidence, corpus=replace(evidence.corpus, name="DESED", synthetic_demo=True))


@pytest.fixture(scope="module")
def folder(render, demo):
    return render(demo)


def test_the_folder_has_every_format(folder):
    figures = ["differences", "grid", "class_f1", "cost", "psd_roc", "learning", "example_1"]
    expected = {"report.html", "report.pdf", "results.json", "table.tex", "table.csv", "table.md", "figures"}
    expected |= {f"{name}.{suffix}" for name in figures for suffix in ("pdf", "png")}
    assert {path.name for path in folder.rglob("*")} == expected
    assert imread(folder / "figures/class_f1.png").shape[1] == 1340
    assert not PdfReader(folder / "figures/class_f1.pdf").pages[0].images


def test_the_page_needs_no_other_file(folder):
    assert all(link.startswith(("data:", "#")) for link in Page(folder).links)
    assert not re.search(r"url\(|@import", (folder / "report.html").read_text(encoding="utf-8"))


def test_names_stay_text_in_html_pdf_and_figures(folder, hostile, pdf_text):
    page = Page(folder)
    assert page.tags.count("script") == 1
    assert set(hostile) <= set(page.texts)
    svgs = [base64.b64decode(link.partition(",")[2]) for link in page.links if link.startswith("data:image/svg")]
    class_figure = svg_texts(svgs[2])
    for name in hostile:
        assert class_figure.count(name) == 2, "once as a variant and once as a class"
        assert name.replace(" ", "") in pdf_text(folder / "figures/class_f1.pdf")
    assert "".join(hostile).replace(" ", "") in pdf_text(folder / "report.pdf")


def test_the_machines_fonts_serve_other_scripts(render, made_up, pdf_text):
    if not (shutil.which("fc-list") and subprocess.check_output(["fc-list", ":lang=ko"])):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Korean font is installed")
    folder = render(made_up(("base", "주파수"), examples=0))
    for name in ("report.pdf", "figures/class_f1.pdf"):
        assert "주파수" in pdf_text(folder / name)


def test_names_stay_text_in_latex_markdown_and_csv(folder):
    latex, markdown = ((folder / f"table.{suffix}").read_text(encoding="utf-8") for suffix in ("tex", "md"))
    for name in (r"\textless{}script\textgreater{}", r"a\_b \& 50\%", r"\#x \$y\$", "=1+1", "Électrique"):
        assert f"\n{name} & " in latex
    for name in ("&lt;script&gt;", r"a\_b &amp; 50%", r"\#x \$y\$"):
        assert f"\n| {name} | " in markdown
    variants = pd.read_csv(folder / "table.csv").variant.tolist()
    assert variants == ["base", "<script>", "a_b & 50%", "#x $y$", "'=1+1", "Électrique"]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_the_table(render, made_up, hostile, tmp_path, pdf_text):
    names = (*hostile, "[a]", "*b", r"\input{x}", "c--d", "~^|`")
    shutil.copy(render(made_up(names, examples=0)) / "table.tex", tmp_path)
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, stdin=subprocess.DEVNULL)
    text = pdf_text(tmp_path / "paper.pdf")
    assert all(name in text for name in ("<script>", "b&50%", "=1+1", "[a]", "*b", "input", "c--d"))


def test_a_demo_says_so_first_in_every_output_and_is_never_desed(folder, pdf_text):
    assert Page(folder).texts[1].startswith("Synthetic demo"), "the first text after the tab's title"
    assert all(pdf_text(path).startswith("Syntheticdemo") for path in folder.rglob("*.pdf"))
    for name in ("table.tex", "table.md", "table.csv", "results.json"):
        assert re.search("synthetic.demo", (folder / name).read_text(encoding="utf-8")[:30], re.IGNORECASE)
    text = " ".join(Page(folder).texts)
    assert "DESED" not in text
    assert "0.987" not in text


def test_every_caption_names_profile_overrides_and_clips(demo):
    document = study_document(demo, judge(demo))
    captions = [block.caption for section in document.sections for block in section.blocks if hasattr(block, "caption")]
    assert len(captions) == 17
    assert all("1,150 of 1,168 listed test clips scored; profile: demo; overrides: runs=4" in c for c in captions)


def test_results_hold_the_networks_of_variants_and_the_primary_family(folder, demo):
    results = results_of(folder)
    networks = pd.DataFrame(results["networks"])
    assert (len(networks), len(results["ensembles"]), len(results["validation"])) == (40, 8, 48)
    teacher = demo.rows[1].runs[2].networks[1]
    (record,) = networks.query("variant == '<script>' and seed == 2 and network == 'teacher'").to_dict("records")
    assert {metric: record[metric] for metric in teacher.test} == teacher.test
    assert record["class_collar_f1"] == teacher.test_by_class["collar_f1"]

    means = networks.groupby("variant").psds1.mean()
    first = results["comparisons"][0]
    assert {"variant", "against", "metric", "pairs", "difference", "low", "high", "p_adjusted", "verdict"} <= set(first)
    assert first["difference"] == pytest.approx(means["<script>"] - means["base"])
    assert [c["metric"] for c in results["comparisons"]] == ["psds1"] * 5


def test_every_format_shows_the_same_score(folder, demo, pdf_text):
    scores = [np.mean([network.test["psds2"] for network in run.networks]) for run in demo.rows[3].runs]
    mean, sd = np.mean(scores), np.std(scores, ddof=1)
    assert f"{mean:.3f} ± {sd:.3f}" in Page(folder).texts
    assert f"{mean:.3f}±{sd:.3f}" in pdf_text(folder / "report.pdf")
    assert rf"{mean:.3f} $\pm$ {sd:.3f}" in (folder / "table.tex").read_text(encoding="utf-8")
    assert pd.read_csv(folder / "table.csv").loc[3, ["psds2_mean", "psds2_sd"]].tolist() == pytest.approx([mean, sd])


def test_a_variant_has_one_colour_in_tables_and_figures(demo):
    document = study_document(demo, judge(demo))
    tables = [block for section in document.sections for block in section.blocks if isinstance(block, Table)]
    pairs = {(cell.text, cell.colour) for table in tables for row in table.rows for cell in row if cell.colour}
    assert len(pairs) == len(dict(pairs)) == len({colour for _, colour in pairs}) == 6
    assert all(dict(pairs)["<script>"] in picture.svg for picture in document.pictures)


@pytest.mark.parametrize(("best_of", "like"), [(8, np.max), (None, np.mean), (24, None)])
def test_published_figures_stand_beside_our_like_figure(made_up, best_of, like):
    evidence = with_row(made_up(published_best_of=best_of), 1, published={"psds1": 0.435})
    table = ScoreTables(evidence, judge(evidence)).published()
    scores = [network.test["psds1"] for run in evidence.rows[1].runs for network in run.networks]
    ((name, published, ours),) = table.rows
    assert (name.text, published.value) == ("se", 0.435)
    assert ours.value == (pytest.approx(like(scores)) if like else None)
    assert "0.004" in table.caption


def test_a_time_from_other_hardware_is_marked(made_up):
    evidence = made_up(("baseline", "se", "fdy"))
    moved = [replace(run, conditions=replace(run.conditions, device="H100")) for run in evidence.rows[2].runs]
    evidence = with_row(evidence, 2, runs=tuple(moved))
    table = ScoreTables(evidence, judge(evidence)).main()
    assert [row[3].text for row in table.rows] == ["3 h 33", "3 h 48", "4 h 03†"]
    assert "cannot be compared" in table.caption


def test_lost_runs_are_shown_with_their_cause(made_up, render, pdf_text):
    evidence = made_up()
    lost = (RunResult(2, "diverged", error="The loss is NaN."), RunResult(3, "failed", error="Out of <memory>"))
    folder = render(with_row(evidence, 1, runs=(*evidence.rows[1].runs[:2], *lost)))
    assert {"The loss is NaN.", "Out of <memory>", "2/4"} <= set(Page(folder).texts)
    assert "Outof<memory>" in pdf_text(folder / "report.pdf")
    assert results_of(folder)["comparisons"][0]["verdict"] == "interim"


def test_a_study_without_a_finished_run_has_a_report(made_up, render):
    evidence = made_up(examples=0)
    waiting = tuple(replace(row, runs=(RunResult(0, "pending"),)) for row in evidence.rows)
    results = results_of(render(replace(evidence, rows=waiting)))
    assert "0 of 2 runs finished" in results["answer"]
    assert (results["networks"], results["comparisons"][0]["difference"]) == ([], None)


@pytest.mark.parametrize("names", [("baseline",), ("baseline", "se")])
def test_one_run_of_one_epoch_in_one_class_has_a_report(made_up, render, names):
    results = results_of(render(made_up(names, ("Dog",), runs=1, epochs=1)))
    assert results["summaries"]["baseline"]["psds1"]["sd"] is None
    assert [c["low"] for c in results["comparisons"]] == [None] * (len(names) - 1)


def test_thirty_variants_in_fifty_classes_are_spread_over_figures_that_fit_a_page(made_up):
    names, classes = [f"variant {n}" for n in range(30)], [f"class {n}" for n in range(50)]
    evidence = made_up(names, classes, runs=2)
    pictures = study_document(evidence, judge(evidence)).pictures
    shown = [text for picture in pictures if "class_f1" in picture.name for text in svg_texts(picture.svg)]
    assert [text for text in shown if text in classes] == classes
    assert max(float(ElementTree.fromstring(p.svg).get("height").removesuffix("pt")) for p in pictures) < 630


@pytest.mark.parametrize("detections", [{}, {"se": ()}, {"se": (("Dog", 1.0, 9.0),)}])
def test_detections_are_drawn_without_truth(made_up, tmp_path, detections):
    draw_detections(replace(made_up().examples[0], truth=(), detections=detections), ["Cat", "Dog"], tmp_path / "a.png")
    blue_YX = np.isclose(imread(tmp_path / "a.png")[..., :3] * 255, [1, 115, 178], atol=1).all(axis=2)
    assert (blue_YX.mean(axis=1).max() > 0.6) == any(detections.values())


@pytest.fixture
def in_browser(folder, tmp_path):
    """Runs a script at the end of the report, on a machine with one wide font, and gives what it returns."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    shutil.copy(fonts.FOLDER / "DejaVuSans.ttf", tmp_path)
    config = tmp_path / "fonts.conf"
    config.write_text(f"<fontconfig><dir>{tmp_path}</dir><cachedir>{tmp_path}/cache</cachedir></fontconfig>")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --virtual-time-budget=20000 --dump-dom"
    flags += " --no-sandbox" * (os.geteuid() == 0)

    def run(script):
        shown = f"(async () => {{ {script} }})().then(value => document.body.textContent = JSON.stringify(value))"
        text, page = (folder / "report.html").read_text(encoding="utf-8"), tmp_path / "page.html"
        page.write_text(text.replace("</body>", f"<script>{shown}</script></body>"), encoding="utf-8")
        command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'browser'}", page.as_uri()]
        environment = os.environ | {"FONTCONFIG_FILE": str(config)}
        done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120, env=environment)
        return json.loads(re.search(r"<body>(\[.*\])", done.stdout)[1])

    return run


@pytest.mark.slow
def test_a_click_sorts_a_table_in_a_browser(in_browser, demo):
    shown = in_browser("""
        const table = document.querySelector("table"), button = table.querySelectorAll("th button")[5];
        button.click(); button.click();
        return [...table.tBodies[0].rows].map(row => +row.cells[5].dataset.value);
    """)
    assert shown == sorted((summaries["psds1"].mean for summaries in judge(demo).summaries.values()), reverse=True)


@pytest.mark.slow
def test_no_label_is_cut_off_whatever_fonts_the_reader_has(in_browser):
    labels = in_browser("""
        for (const image of [...document.images]) image.outerHTML = await (await fetch(image.src)).text();
        await Promise.all([...document.fonts].map(font => font.load()));
        return [...document.querySelectorAll("svg text")].map(label => {
            const own = label.getBoundingClientRect(), figure = label.ownerSVGElement.getBoundingClientRect();
            return [label.textContent, own.left > figure.left - 1 && own.right < figure.right + 1];
        });
    """)
    assert len(labels) > 100
    assert [text for text, whole in labels if not whole] == []
