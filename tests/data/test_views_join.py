import pandas as pd
import pytest

from mvad_jax.data.views_join import join_views

SALES = pd.DataFrame({"id": [7, 8, 9], "total": [70, 80, 90], "city": ["Oslo", "Lima", "Pune"]})


def as_dict(table):
    return {name: c.to_pylist() for name, c in zip(table.names, table.columns, strict=True)}


def test_rows_are_matched_by_key_whatever_its_type():
    stock = {"total": [9, 7, 8], "ID": ["9", " 7", "8"]}
    table, views = join_views({"sales": SALES, "stock": stock}, "id")
    assert views == {"sales": ["sales.total", "city"], "stock": ["stock.total"]}
    assert as_dict(table) == {
        "id": [7, 8, 9],
        "sales.total": [70, 80, 90],
        "city": ["Oslo", "Lima", "Pune"],
        "stock.total": [7, 8, 9],
    }


def test_unmatched_keys_can_become_missing_views():
    stock = {"id": [5, 9], "count": [50, 90]}
    table, _ = join_views({"sales": SALES, "stock": stock}, "id", allow_missing=True)
    joined = as_dict(table)
    assert joined["id"] == ["7", "8", "9", "5"]
    assert joined["total"] == [70, 80, 90, None]
    assert joined["count"] == [None, None, 90, 50]


@pytest.mark.parametrize(
    ("stock", "message"),
    [
        ({"id": [7, 9], "n": [1, 2]}, "view 'stock' lacks 1 of the other views' keys in 'id': 8"),
        ({"id": [7, 8, 9, 4], "n": [1, 2, 3, 4]}, "view 'sales' lacks 1 .*: 4"),
        ({"id": [9, 8, 7, 8], "n": [1, 2, 3, 4]}, "view 'stock': .*is 8 in row 1 and in row 3"),
        ({"id": [7, None, 9], "n": [1, 2, 3]}, "view 'stock': the key 'id' is empty in row 1"),
        ({"code": [7, 8, 9], "n": [1, 2, 3]}, "view 'stock': missing column 'id'"),
        ({"id": [7, 8, 9]}, "view 'stock': it has no column but the key"),
    ],
)
def test_bad_keys(stock, message):
    with pytest.raises(ValueError, match=message):
        join_views({"sales": SALES, "stock": stock}, "id")


def test_one_table_is_an_error():
    with pytest.raises(ValueError, match="at least two views, but got only the view 'sales'"):
        join_views({"sales": SALES}, "id")
