"""Recount co-occurrences with DuckDB: the independent check, and the batch peer.

CLICKS is a .csv, .jsonl or .parquet file, or a glob of them, of user, item, time (epoch milliseconds).
Prints the totals as JSON. With --compare, exits 1 unless an export holds exactly the
same counts.
"""

import argparse
import json
import sys

import duckdb

RECOUNT = """
create temp table clicks as
    select "user"::varchar as who, item::varchar as item, "time"::bigint as at_ms from source;
create table items as
    select item, (row_number() over ())::int as id from (select distinct item from clicks);
create table members as
    with starts as (
        select who, id, at_ms,
            coalesce(at_ms - lag(at_ms) over (partition by who order by at_ms) > {gap_ms}, false) as opens
        from clicks join items using (item)),
    numbered as (
        select who, id, sum(opens::int) over (partition by who order by at_ms) as nth from starts)
    select distinct hash(who, nth) as session, id from numbered;
delete from members where session in
    (select session from members group by session having count(*) > {max_items});
create table pairs as
    select a.id as a, b.id as b, count(*)::int as n
    from members a join members b on a.session = b.session and a.id < b.id group by all;
"""

TOTALS = """
select (select count(distinct session) from members), (select count(distinct id) from members),
    count(*), coalesce(sum(n), 0) from pairs
"""

DIFFERENCES = """
with named as (select x.item as a, y.item as b, n from pairs join items x on x.id = a join items y on y.id = b),
    expected as (select a, b, n from named union all select b, a, n from named),
    actual as (select item::varchar, other::varchar, "count"::int from exported)
select count(*) from ((from expected except all from actual) union all (from actual except all from expected))
"""


def read(db: duckdb.DuckDBPyConnection, path: str) -> duckdb.DuckDBPyRelation:
    readers = {"csv": db.read_csv, "jsonl": db.read_json, "parquet": db.read_parquet}
    return readers[path.rsplit(".", 1)[-1]](path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clicks")
    parser.add_argument("--gap-ms", type=int, default=1_800_000)
    parser.add_argument("--max-items", type=int, default=500)
    parser.add_argument("--db", default=":memory:", help="a new file to keep sessions and pairs in")
    parser.add_argument("--compare", help="a file of item, other, count, with both directions of each pair")
    args = parser.parse_args()

    db = duckdb.connect(args.db)
    db.sql("set enable_progress_bar = false")
    db.register("source", read(db, args.clicks))
    db.sql(RECOUNT.format(gap_ms=args.gap_ms, max_items=args.max_items))
    totals = dict(zip(["sessions", "items", "pairs", "cooccurrences"], db.sql(TOTALS).fetchall()[0], strict=True))
    if args.compare:
        db.register("exported", read(db, args.compare))
        totals["rows_that_differ"] = db.sql(DIFFERENCES).fetchall()[0][0]
    db.close()
    print(json.dumps(totals))
    sys.exit(bool(totals.get("rows_that_differ")))
