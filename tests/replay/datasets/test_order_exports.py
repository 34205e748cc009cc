"""Made-up work orders and stock lists, in the layouts of maintenance systems."""

import pytest

from models.core.errors import InputError
from models.core.history import Notation
from replay.datasets.spending import CostColumns, read_spending
from replay.datasets.work_orders import OrderColumns, read_orders, read_stock
from tests.replay.samples import lines

ORDERS = [
    "1;E1;14.01.2021;Ölwechsel;Belt",
    "2;E1;15.03.2021;Idler;Belt",
    "3;E2;20.03.2021;Idler;Fan",
]


@pytest.mark.parametrize("never", ["00.00.0000", "0000-00-00 00:00:00", "00000000", "#"])
def test_an_open_order_is_left_out_and_the_assets_description_is_no_activity(save, never):
    text = lines(
        "Order;Equipment;Finish;Description;Description", *ORDERS, f"4;E2;{never};Idler;Fan"
    )
    columns = OrderColumns("Equipment", "Finish", "Description")
    orders = read_orders(save(text.encode("cp1252")), columns, Notation())
    assert orders.activities == ["Idler", "Ölwechsel"]
    assert orders.notes[0] == "Left out 1 row without a date (line 5)."


def test_an_activity_typed_another_way_is_the_same(save):
    rows = [f"E1,2021-01-1{n},{text}" for n, text in enumerate(["Oil", "oil.", "\uff2fil", "Oil"])]
    path = save(lines("asset,date,work", *rows))
    assert read_orders(path, OrderColumns("asset", "date", "work"), Notation()).activities == [
        "Oil"
    ]


def test_a_total_is_no_part(save):
    assert list(read_stock(save(lines("part,stock", "belt,2", "Total,2")), Notation())) == ["belt"]


def test_two_columns_that_could_be_the_activity_are_asked_about(save):
    path = save(lines("Order;Equipment;Finish;Text;Text", *ORDERS, "4;E2;21.03.2021;Idler;Pump"))
    with pytest.raises(InputError, match=r'"Text \[column 4\]".*"Text \[column 5\]"'):
        read_orders(path, OrderColumns("Equipment", "Finish", "Text"), Notation())
    orders = read_orders(path, OrderColumns("Equipment", "Finish", "Text [column 5]"), Notation())
    assert orders.activities == ["Belt", "Fan", "Pump"]


def days(save, header, rows, time):
    path = save(lines(f"asset,work,{header}", *(f"E1,oil,{row}" for row in rows)))
    orders = read_orders(path, OrderColumns("asset", time, "work"), Notation())
    return orders.log.day.astype("datetime64[D]").astype(str).tolist()


@pytest.mark.parametrize(
    ("header", "rows", "time"),
    [
        ("Year,Month,Day", ["2024,3,14", "2024,4,18"], "Year"),
        ("Year,Month,Day,Hour,tz", ["2024,Mar,14,0,CET", "2024,Apr,18,,CEST"], "Day"),
        ("Date,Time", ["14.03.2024,10:00", "18.04.2024,"], "Time"),
        ("Finish", ["0", "20240314", "20240418", "99991231"], "Finish"),
        ("Finish", ["0", "45365", "45400.5", "2958465"], "Finish"),
    ],
)
def test_dates_in_parts_or_among_placeholders_are_those_dates(save, header, rows, time):
    assert days(save, header, rows, time) == ["2024-03-14", "2024-04-18"]


@pytest.mark.parametrize("rows", [["2023", "2024"], ["202403", "202404"], ["4536", "45400"]])
def test_numbers_that_are_no_dates_are_refused(save, rows):
    with pytest.raises(InputError, match=f'"Period" holds numbers from {rows[0]} to {rows[1]}'):
        days(save, "Period", rows, "Period")


def test_each_part_has_its_own_unit_and_a_lead_time_is_in_days(save):
    rows = "oil,20 L,2 weeks,4", "belt,3 EA,5 days,", "seal,1,7,", "shaft,0,3 Months,", "pin,,,1"
    stock = read_stock(save(lines("part,stock,lead time,Unit price (EUR)", *rows)), Notation())
    found = [(one.count, one.lead_days) for one in stock.values()]
    assert found == [(20, 14), (3, 5), (1, 7), (0, 90), (None, None)] and stock["oil"].price == 4
    with pytest.raises(InputError, match='line 2: "48 h" is no lead time'):
        read_stock(save(lines("part,stock,lead time", "oil,1,48 h")), Notation())
    path = save(lines("a,d,work,part,qty", "E,2024-03-14,x,oil,8 L", "E,2024-03-14,x,belt,2 EA"))
    orders = read_orders(path, OrderColumns("a", "d", "work", "part"), Notation())
    assert orders.kits == [{"belt": 2, "oil": 8}]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_return_has_the_other_sign_than_the_issues(save, sign):
    rows = [f"E,2024-03-14,x,{part},{sign * n}" for part, n in (("a", 3), ("b", 2), ("a", -1))]
    path = save(lines("asset,date,work,part,qty", *rows))
    orders = read_orders(path, OrderColumns("asset", "date", "work", "part"), Notation())
    assert orders.kits == [{"a": 2, "b": 2}]


def spending(save, header, rows, hours=None):
    path = save(lines(f"asset,date,cost,{header}", *(f"E,2024-03-{row}" for row in rows)))
    return read_spending(path, CostColumns("asset", "date", ["cost"], hours), Notation())


def test_a_meter_of_0_was_not_read(save):
    rows = [f"{day},50,{(9000 + 10 * day) * (day % 3 != 0)}" for day in range(10, 24)]
    found = spending(save, "meter", rows, "meter")
    assert found.age.tolist() == pytest.approx([9000 + 10 * day for day in range(10, 24)])


def test_another_currency_in_a_column_of_them_is_named(save):
    rows = ["10,50,EUR", "11,7000,JPY", "12,60,eur"]
    assert "another currency at face value (line 3)" in spending(save, "Currency", rows).notes[0]
