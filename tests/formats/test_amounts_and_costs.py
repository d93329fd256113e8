from decimal import Decimal

import pytest

from labelworth.errors import InputError
from labelworth.formats.amounts import exact_number, parse_amount, parse_count, parse_pay
from labelworth.formats.costs import read_utility
from labelworth.pay import PerHour, PerItem, PerWord
from tests.formats.samples import workbook


def test_sums_are_left_out_but_a_class_called_total_is_not(save):
    summed = read_utility(save("a.csv", "true,ok,bad,Total\nok,0,5,5\nbad,1,0,1\nTotal,1,5,6\n"))
    assert summed.matrix.tolist() == [[0, -5], [-1, 0]]
    receipt = "true,date,tax,total\ndate,0,1,1\ntax,1,0,1\ntotal,9,9,0\n"
    assert read_utility(save("b.csv", receipt)).matrix.shape == (3, 3)


@pytest.mark.parametrize(
    ("text", "pay"),
    [
        ("hour:18,50", PerHour("18.5")),
        (" Hour : €18.50 ", PerHour("18.5")),
        ("word:0,005", PerWord("0.005")),
        ("word:.01", PerWord("0.01")),
        ("sentence:0.125", PerItem("0.125")),
    ],
)
def test_pay(text, pay):
    assert parse_pay(text) == pay


@pytest.mark.parametrize(
    "text", ["18", "day:5", "hour:", "hour:-1", "hour:nan", "hour:1e999", "hour:5%"]
)
def test_bad_pay(text):
    with pytest.raises(InputError):
        parse_pay(text)


@pytest.mark.parametrize("text", ["1200.5", "1200,50", "1,200.50", "1.200,50", "1 200,5 €"])
def test_amounts(text):
    assert parse_amount(text) == Decimal("1200.5")


@pytest.mark.parametrize(
    ("text", "point", "comma"),
    [
        ("1,234,567.5", "1234567.5", None),
        ("12,34,567", "1234567", None),
        ("1'234,5", None, "1234.5"),
        ("(1.234)", "-1.234", "-1234"),
        ("0,123", None, "0.123"),
        ("12,5%", None, "0.125"),
        ("1,23,4", None, None),
        ("1.23.456", None, None),
        ("12 34", None, None),
    ],
)
def test_digits_must_be_grouped_as_some_locale_groups_them(text, point, comma):
    expected = [value and Decimal(value) for value in (point, comma)]
    assert [exact_number(text, "point"), exact_number(text, "comma")] == expected


@pytest.mark.parametrize(
    ("text", "advice"), [("1,500", "1500 or 1.5"), ("1.234", "1234 or 1.2340")]
)
def test_an_ambiguous_amount_says_how_to_write_it(text, advice):
    with pytest.raises(InputError, match=f"write {advice}$"):
        parse_amount(text)


@pytest.mark.parametrize("text", ["100000", "100,000", "100.000", "100_000", "1e5"])
def test_counts(text):
    assert parse_count(text) == 100_000


@pytest.mark.parametrize(
    "content",
    [
        "true,ok,bad,ask\nok,0,4,0.5\nbad,1.5,0,0.5\n",
        "\ufeffCosts;;;\r\n;;;\r\n; BAD ;Ok;ask\r\nBad;0;1,50;0,5\r\n\r\nOK ;4,00 €;0;0,5",
        "ok\tbad\task\nok\t0\t4\t.5\nbad\t1.5\t0\t.5\n".encode("utf-16"),
        'Made,today\n,,decided,\ntrue,ok,bad,ask\nok,0,4,"0,5"\nbad,"1,5",0,"0,5"\n',
        workbook(
            {
                "S": [
                    (),
                    (None, "true", "ok", "bad", "ask"),
                    (None, "ok", 0, 4, 0.5),
                    (None, "bad", 1.5, 0, 0.5),
                ]
            }
        ),
    ],
)
def test_cost_tables_are_matched_by_name(save, content):
    utility = read_utility(save("costs.csv", content), ["ok", "bad"])
    columns = dict(zip(utility.decisions, utility.matrix.T.tolist(), strict=True))
    assert columns == {"ok": [0, -1.5], "bad": [-4, 0], "ask": [-0.5, -0.5]}


def test_classes_may_be_numbers_and_the_table_may_hold_gains(save):
    utility = read_utility(save("u.csv", "true,2,1\n1,-1,3\n2,0,-5\n"), ["1", "2"], costs=False)
    assert (utility.decisions, utility.matrix.tolist()) == (("2", "1"), [[-1, 3], [0, -5]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("ok,0,4\nbad,1,0\n", "header is missing"),
        (",ok,bad\nok,lots,4\nbad,1,0\n", "line 2: deciding 'ok' on 'ok' needs a number"),
        (",ok,bad\nok,0,4\nbad,1\n", "line 3"),
        (",ok,bad\nok,0,4\nworse,1,0\n", "lacks 'bad' and has the unknown 'worse'"),
        (",ok,OK\nok,0,4\nbad,1,0\n", "more than once"),
        (";ok;bad\nok;0;4,000\nbad;1;0\n", "--decimal"),
        ("", "needs the decisions"),
    ],
)
def test_a_bad_cost_table_names_the_error(save, content, cause):
    with pytest.raises(InputError, match=cause):
        read_utility(save("costs.csv", content), ["ok", "bad"])
