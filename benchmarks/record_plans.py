"""Records the data set ``plans``: generated queries, timed by a real PostgreSQL server.

    python benchmarks/record_plans.py --out gtree/datasets/plans.jsonl.gz
    python benchmarks/record_plans.py --sample --queries 12 --seed 1 --out plans.txt

It needs Debian's package ``postgresql``. The server lives in a temporary folder, listens only on a
socket there, and is stopped at the end. Run it on an idle machine, since the times are the labels.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gtree.support.files import writing

TABLES = """
SELECT setseed(0);
CREATE TABLE stores AS SELECT i AS id, i % 12 AS region, (random() * 5000)::int AS area,
    md5(i::text) AS name FROM generate_series(1, 200) i;
CREATE TABLE products AS SELECT i AS id, (random() ^ 2 * 40)::int AS category,
    round((random() ^ 3 * 500)::numeric, 2) AS price, md5(i::text) AS name
    FROM generate_series(1, 4000) i;
CREATE TABLE customers AS SELECT i AS id, i % 300 AS city, i % 300 / 10 AS country,
    18 + (random() * 60)::int AS age, md5(i::text) AS name FROM generate_series(1, 15000) i;
CREATE TABLE orders AS SELECT i AS id, 1 + (random() ^ 2 * 14999)::int AS customer_id,
    1 + (random() ^ 2 * 199)::int AS store_id, i / 60 AS day,
    round((random() ^ 2 * 1000)::numeric, 2) AS total, md5(i::text) AS name
    FROM generate_series(1, 60000) i;
CREATE TABLE items AS SELECT i AS id, 1 + i * 2 / 5 % 60000 AS order_id,
    1 + (random() ^ 3 * 3999)::int AS product_id, 1 + (random() ^ 2 * 19)::int AS quantity,
    (random() * 30)::int AS discount, md5(i::text) AS name FROM generate_series(1, 150000) i;
CREATE TABLE reviews AS SELECT i AS id, 1 + (random() ^ 2 * 3999)::int AS product_id,
    1 + (random() * 4)::int AS stars, (random() ^ 4 * 200)::int AS votes, md5(i::text) AS name
    FROM generate_series(1, 10000) i;
CREATE INDEX ON orders (customer_id); CREATE INDEX ON orders (day);
CREATE INDEX ON items (order_id); CREATE INDEX ON items (product_id);
CREATE INDEX ON customers (city); CREATE INDEX ON reviews (product_id);
"""

COLUMNS = {
    "stores": {"id": 200, "region": 12, "area": 5000},
    "products": {"id": 4000, "category": 40, "price": 500},
    "customers": {"id": 15000, "city": 300, "country": 30, "age": 78},
    "orders": {"id": 60000, "day": 1000, "total": 1000, "store_id": 200},
    "items": {"product_id": 4000, "quantity": 20, "discount": 30},
    "reviews": {"product_id": 4000, "stars": 5, "votes": 200},
}
"""For each table, the columns that queries use, with their largest values."""

KEYS = [
    ("orders", "customer_id", "customers"),
    ("orders", "store_id", "stores"),
    ("items", "order_id", "orders"),
    ("items", "product_id", "products"),
    ("reviews", "product_id", "products"),
]
"""The foreign keys: a table, its column, and the table whose id that is."""

SETTINGS = "-c listen_addresses= -c fsync=off -c autovacuum=off -c max_parallel_workers=0"
SETTINGS += " -c max_parallel_workers_per_gather=0 -c jit=off"
RUNS = 3
"""Each query is run this often, and the run with the median time is kept."""


def condition(draw: random.Random, table: str) -> str:
    name, most = draw.choice(list(COLUMNS[table].items()))
    column, value = f"{table}.{name}", draw.randint(1, most)
    return draw.choice(
        [
            f"{column} = {value}",
            f"{column} < {1 + int(most * draw.random() ** 2)}",
            f"{column} > {value - 1}",
            f"{column} BETWEEN {value} AND {value + int(most * draw.random() ** 3)}",
            f"{column} IN ({', '.join(str(draw.randint(1, most)) for _ in range(4))})",
            f"{table}.name LIKE '%{draw.randrange(16 ** draw.randint(1, 2)):x}%'",
        ]
    )


def query(draw: random.Random) -> str:
    """A query over up to five tables, with filters and maybe a subquery, groups or an order."""
    tables = [draw.choice(list(COLUMNS))]
    source, size = tables[0], draw.choice([1, 2, 2, 3, 3, 4, 5])

    def next_table() -> tuple[str, str]:
        child, key, parent = draw.choice([k for k in KEYS if (k[0] in tables) != (k[2] in tables)])
        return parent if child in tables else child, f"{child}.{key} = {parent}.id"

    while len(tables) < size:
        table, match = next_table()
        if {"items", "reviews"} <= {*tables, table}:  # Their join has millions of rows.
            break
        source += f" {draw.choice(['JOIN'] * 4 + ['LEFT JOIN'])} {table} ON {match}"
        tables.append(table)
    conditions = [condition(draw, draw.choice(tables)) for _ in range(draw.randint(1, 3))]
    if draw.random() < 0.25:
        table, match = next_table()
        inner = f"SELECT 1 FROM {table} WHERE {match} AND {condition(draw, table)}"
        conditions.append(f"{draw.choice(['EXISTS', 'NOT EXISTS'])} ({inner})")
    a, b = (f"{t}.{draw.choice(list(COLUMNS[t]))}" for t in draw.choices(tables, k=2))
    rest, name = f"FROM {source} WHERE {' AND '.join(conditions)}", f"{tables[-1]}.name"
    return draw.choice(
        [
            f"SELECT count(*) {rest}",
            f"SELECT {a}, {name} {rest}",
            f"SELECT {a}, sum({b}), count(*) {rest} GROUP BY 1",
            f"SELECT {a}, avg({b}) {rest} GROUP BY 1 ORDER BY 2 DESC LIMIT 10",
            f"SELECT {a}, {name} {rest} ORDER BY 2",
            f"SELECT {a}, {b} {rest} ORDER BY 1 LIMIT {draw.choice([10, 100, 1000])}",
            f"SELECT DISTINCT {a}, {b} {rest}",
            f"SELECT {a}, rank() OVER (PARTITION BY {a} ORDER BY {b}) {rest}",
        ]
    )


@contextmanager
def server() -> Iterator[Callable[..., str]]:
    """Start a server, and yield a function that sends SQL through psql and returns its output."""
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not installed:
        raise SystemExit("PostgreSQL is missing. On Debian, run: apt-get install postgresql")
    user = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:

        def run(program: str, *arguments: str, sql: str = "") -> str:
            return subprocess.check_output(
                [installed[-1] / program, *arguments],
                input=sql,
                text=True,
                user=user,
                cwd=folder,
                env={"LC_ALL": "C"},
            )

        def psql(sql: str, *flags: str) -> str:
            connection = "--host", folder, "--dbname", "postgres"
            return run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", *connection, *flags, sql=sql)

        if user:
            shutil.chown(folder, user)
        run("initdb", "--no-sync", "--auth=trust", "-D", "data")
        run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", f"{SETTINGS} -k {folder}")
        try:
            yield psql
        finally:
            run("pg_ctl", "stop", "-D", "data", "-m", "immediate")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", required=True)
    parser.add_argument("--queries", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sample", action="store_true", help="Keep psql's output as it is.")
    options = parser.parse_args()

    draw, queries = random.Random(options.seed), dict[str, None]()
    while len(queries) < options.queries:
        queries[query(draw)] = None
    script = "".join(f"EXPLAIN (ANALYZE, FORMAT JSON) {sql};\n" for sql in queries)
    with server() as psql:
        keys = "".join(f"ALTER TABLE {table} ADD PRIMARY KEY (id);" for table in COLUMNS)
        psql(f"{TABLES} {keys} VACUUM ANALYZE;")
        if options.sample:
            text = psql(script)
        else:
            printed = psql(script * RUNS, "--no-align", "--tuples-only", "--record-separator-zero")
            plans = [json.loads(plan)[0] for plan in printed.split("\0")[:-1]]
            text = ""
            for number, sql in enumerate(queries):
                runs = sorted(plans[number :: len(queries)], key=lambda run: run["Execution Time"])
                text += json.dumps({"Query Text": sql, **runs[RUNS // 2]}) + "\n"
    with writing(options.out) as file:
        file.write(text)


if __name__ == "__main__":
    main()
