"""References as databases and screening tools give them."""

import json
import textwrap
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from labelworth.errors import InputError
from labelworth.formats.bibliography import Reference
from labelworth.formats.options import ReadOptions
from labelworth.formats.reading import load
from labelworth.formats.references.description import reference_of
from labelworth.project import Project
from tests.formats.samples import table_text, workbook

SCREEN = ReadOptions(["include", "exclude"])
OWLS = Reference(
    "Owls at dusk",
    "They hunt voles.",
    ("Ito, K", "Ray, B"),
    2019,
    "Birds",
    "10.1000/ab1",
    "3141592",
)
CELLS = [
    "Owls at dusk",
    "They hunt voles.",
    "Ito, K; Ray, B",
    "2019",
    "Birds",
    "10.1000/AB1",
    "3141592",
]


def table(names, *more, delimiter=","):
    return table_text([names.split(","), [*CELLS, *more]], delimiter)


EXPORTS = {
    "pubmed.txt": (
        "PubMed",
        "\nPMID- 3141592\nOWN - NLM\nDP  - 2019 Mar\nTI  - Owls at\n      dusk\nLID - S1 [pii]\n"
        "LID - 10.1000/AB1 [doi]\nAB  - They hunt\n      voles.\nFAU - Ito, K\nAU  - Ito K\n"
        "FAU - Ray, B\nJT  - Birds\n",
    ),
    "ovid.ris": (
        "Ovid MEDLINE(R)",
        "1.\nTY  - JOUR\nDB  - Ovid MEDLINE(R)\nID  - 3141592\nT1  - Owls at dusk\nA1  - Ito, K\n"
        "A1  - Ray, B\nY1  - 2019//\nN2  - They hunt voles.\nJF  - Birds\n"
        "DO  - https://dx.doi.org/10.1000/AB1\nER  -\nNL  - Birds\n\nLink to the Ovid Full Text\n",
    ),
    "records.ris": (
        "Embase",
        "TY  - JOUR\nY1  - 2019\nJF  - Birds\nU2  - L77\nC5  - 3141592\nDB  - Embase\n"
        "DB  - Medline\nDO  - 10.1000/AB1\nA1  - Ito, K\nA1  - Ray, B\nT1  - Owls at dusk\n"
        "N2  - They hunt voles.\nER  - \n",
    ),
    "savedrecs.ris": (
        "Web of Science",
        "\ufeffFN Clarivate Analytics Web of Science\nVR 1.0\nPT J\nAU Ito, K\n   Ray, B\n"
        "TI Owls at\n   dusk\nSO Birds\nAB They hunt voles.\nPY 2019\nDI 10.1000/AB1\nPM 3141592\n"
        "ER\n\nEF",
    ),
    "savedrecs.txt": ("Web of Science", table("TI,AB,AU,PY,SO,DI,PM,UT", "W:1", delimiter="\t")),
    "savedrecs.xlsx": (
        "Web of Science",
        workbook(
            {
                "savedrecs": [
                    [
                        *("Article Title", "Abstract", "Authors", "Publication Year"),
                        *("Source Title", "DOI", "Pubmed Id", "UT (Unique WOS ID)"),
                    ],
                    [*CELLS, "W:1"],
                ]
            }
        ),
    ),
    "scopus.csv": (
        "Scopus",
        table("Title,Abstract,Authors,Year,Source title,DOI,PubMed ID,Issue,EID", "1", "2-s2.0-1"),
    ),
    "cinahl.csv": (
        "EBSCO",
        table("Article Title,Abstract,Author,Publication Date,Journal Title,DOI,PMID,PLink", "x"),
    ),
    "works.csv": (
        "OpenAlex",
        table(
            "display_name,abstract,authorships.author.display_name,publication_year,"
            "primary_location.source.display_name,doi,ids.pmid"
        ).replace("; ", "|"),
    ),
    "works.jsonl": (
        "OpenAlex",
        json.dumps(
            {
                "title": "Owls at dusk",
                "doi": "https://doi.org/10.1000/ab1",
                "publication_year": 2019,
                "ids": {"pmid": "https://pubmed.ncbi.nlm.nih.gov/3141592"},
                "primary_location": {"source": {"display_name": "Birds"}},
                "authorships": [{"author": {"display_name": name}} for name in OWLS.authors],
                "abstract_inverted_index": {"voles.": [2], "They": [0], "hunt": [1]},
            }
        ),
    ),
}


def described(data):
    return [reference_of(data.sources[0], record) for record in data.records]


@pytest.mark.parametrize("name", EXPORTS)
def test_every_database_gives_the_same_reference(save, name):
    database, content = EXPORTS[name]
    data = load(save(name, content), "text", SCREEN)
    assert (data.items, data.truth) == (["Owls at dusk\n\nThey hunt voles."], [None])
    assert described(data) == [replace(OWLS, database_name=database)]


def test_a_stored_reference_is_described_and_exported_as_ris(save, run):
    run(f"init p {save('a.nbib', EXPORTS['pubmed.txt'][1])} --embeddings none")
    with Project("p") as project:
        entry, files = project.store.items.entry(0), project.store.items.files()
    assert reference_of(files[entry.file], entry.record) == replace(OWLS, database_name="PubMed")
    run("export p -o out.ris")
    assert described(load("out.ris", "text")) == [replace(OWLS, database_name="PubMed")]


def test_other_texts_are_no_references(save):
    assert described(load(save("a.csv", "title,text\nHello,A letter\n"), "text")) == [None]


def test_an_accession_number_of_embase_is_no_pubmed_id(save):
    save("a.ris", "TY  - JOUR\nTI  - Owls\nDB  - Embase\nID  - 3141592\nAN  - 3141592\nER  - \n")
    assert described(load("a.ris", "text"))[0].pmid == ""


def test_a_librarys_record_number_is_no_pubmed_id(save):
    save("a.ris", "TY  - JOUR\nTI  - Owls\nDB  - MEDLINE\nID  - 12\nER  - \n")
    assert described(load("a.ris", "text"))[0].pmid == ""


def test_web_of_science_does_not_quote_its_cells(save):
    save("savedrecs.txt", 'PT\tAU\tTI\tAB\nJ\tIto, K\t"Wise" owls\t"They hunt\t\n')
    assert load("savedrecs.txt", "text").items == ['"Wise" owls\n\n"They hunt']


@pytest.mark.parametrize("authors", ["Ito, K", "Ito"])
def test_web_of_science_saved_again_by_a_spreadsheet(save, authors):
    cells = [f'"{authors}"' if "," in authors else authors, '"""Wise"" owls"', '"2,019"']
    save("savedrecs.txt", "PT\tAU\tTI\tPY\tPM\nJ\t" + "\t".join(cells) + "\t3 141 592\n")
    (found,) = described(load("savedrecs.txt", "text"))
    assert (found.authors, found.title, found.year) == ((authors,), '"Wise" owls', 2019)
    assert found.pmid == "3141592"


def test_numbers_in_a_spreadsheets_other_forms_are_read_unless_rounded(save):
    rows = "Owls,a,2.019E+03,3.141592E+06,-1.00E+00\nBats,b,２０１９,３１４,1E+00\n"
    rows += "Ants,c,2.02E+03,3.14E+06,\n"
    data = load(save("a.csv", "title,abstract,year,pmid,consensus\n" + rows), "text", SCREEN)
    found = [(each.year, each.pmid) for each in described(data)]
    assert found == [(2019, "3141592"), (2019, "314"), (None, "")]
    assert data.truth == ["exclude", "include", None]


def test_abstrackrs_screeners_count_where_there_is_no_consensus(save):
    header = "(internal) id,abstract,title,consensus,kim,lou,general notes (kim)\n"
    rows = "1,a,Owls,o,-1,o,1\n2,b,Bats,x,1,-1,\n3,c,Ants,1,1,-1,\n4,d,Bees\n"
    data = load(save("labels_7.csv", header + rows), "text", SCREEN)
    assert data.truth == ["exclude", None, "include", None]
    assert [record.disputed for record in data.records] == [False, True, False, False]


RAYYAN = [
    'RAYYAN-INCLUSION: {"Kim"=>"Included", "Lou"=>"Maybe"} | RAYYAN-LABELS: trial',
    'Cited by 2 | RAYYAN-INCLUSION: {"Kim"=>"Excluded"} | RAYYAN-EXCLUSION-REASONS: mice,too old'
    ' | USER-NOTES: {"Kim"=>["see table 2"]}',
    'RAYYAN-INCLUSION: {"Kim"=>"Excluded", "Lou"=>"Maybe"}',
    'RAYYAN-INCLUSION: {"Kim"=>"Excluded", "Lou"=>"Included"}',
    "",
]


@pytest.mark.parametrize("name", ["a.csv", "a.ris"])
def test_rayyans_decisions_notes_and_reasons(save, name):
    rows = [("title", "abstract", "notes"), *(("Owls", "", notes) for notes in RAYYAN)]
    tagged = "".join(f"TY  - JOUR\nTI  - Owls\nN1  - {notes}\nER  - \n" for notes in RAYYAN)
    data = load(save(name, tagged if name == "a.ris" else table_text(rows)), "text", SCREEN)
    assert data.truth == ["include", "exclude", None, None, None]
    assert [record.disputed for record in data.records] == [False, False, False, True, False]
    _, excluded, unsure, *_ = described(data)
    assert (excluded.notes, excluded.reasons) == (
        ("Cited by 2", "see table 2"),
        ("mice", "too old"),
    )
    assert unsure.decisions == {"Kim": "exclude", "Lou": "maybe"}


@pytest.mark.parametrize(
    ("name", "notes", "label"),
    [
        ("review_7_irrelevant_csv_2024.csv", "", "exclude"),
        ("review_7_select_csv_2024.csv", "", "include"),
        ("review_7_screen_csv_2024.csv", "", None),
        ("renamed.csv", "Exclusion reason: Wrong setting; ", "exclude"),
    ],
)
def test_a_list_of_covidence_is_a_decision(save, name, notes, label):
    save(name, f"Title,Abstract,Covidence #,Notes\nOwls,Hunt.,#4,{notes}\n")
    data = load(name, "text", SCREEN)
    assert data.truth == [label]
    assert described(data)[0].reasons == (("Wrong setting",) if notes else ())


@pytest.mark.parametrize(
    ("column", "cells"), [("included", ("1", "0", "-1")), ("consensus", ("1", "-1", "0"))]
)
def test_numbered_decisions_take_the_given_names(save, column, cells):
    rows = [f"Owls,Hunt.,{cell}\n" for cell in cells]
    rows.insert(2, "citations that are not yet labeled by anyone\n")
    data = load(save("a.csv", f"title,abstract,{column}\n{''.join(rows)}"), "text", SCREEN)
    assert data.truth == ["include", "exclude", None]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("PMID- 1\nTI  - Owls\n\nTI  - Bats\n", "line 4: .* begin with the tag PMID"),
        ("FN Web\nVR 1.0\nPT J\nTI Owls\n", "line 3: .* no `ER`"),
        ("TY  - JOUR\nTI  - Owls\nER  - \nTI  - Bats\nER  - \n", "line 4: .* begin with its type"),
    ],
)
def test_a_damaged_reference_is_not_lost_in_its_neighbour(save, content, cause):
    with pytest.raises(InputError, match=cause):
        load(save("a.txt", content), "text")


words = st.sampled_from(["TI", "-", "ER", "PMID-", "AB", "owls", "é", '"a"', "PT", "J", "2,5;"])
phrases = st.lists(words, min_size=1, max_size=12).map(" ".join)


@pytest.mark.parametrize(
    ("head", "entry", "indent"),
    [
        ("", "PMID- 1\nTI  - {}\nAB  - {}\n\n", 6),
        ("FN Web\nVR 1.0\n", "PT J\nTI {}\nAB {}\nER\n\n", 3),
    ],
)
@settings(max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(phrases, phrases), min_size=1, max_size=4))
def test_wrapped_fields_keep_every_word(save, head, entry, indent, references):
    def wrapped(text):
        return f"\n{' ' * indent}".join(textwrap.wrap(text, 12, break_on_hyphens=False))

    save("a.txt", head + "".join(entry.format(*map(wrapped, parts)) for parts in references))
    assert [(one.title, one.abstract) for one in described(load("a.txt", "text"))] == references
