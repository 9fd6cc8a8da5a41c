-- The shapes that test_query_shapes.py maintains. Each follows its name, and {s} is the schema of the targets.

-- filter
SELECT id, x * 2 AS twice, upper(name) AS name FROM {s}.a WHERE x > 1 OR name LIKE 'a%';

-- star
SELECT * FROM {s}.a;

-- duplicates
SELECT g FROM {s}.a;

-- keyless
SELECT * FROM {s}.k;

-- inner_join
SELECT a.id, b.id AS b, x + y AS total FROM {s}.a a JOIN {s}.b b ON b.a = a.id;

-- comma_join
SELECT x, y, z FROM {s}.c c, {s}.a a, {s}.b b WHERE b.a = a.id AND c.b = b.id AND x <> z;

-- many_to_many
SELECT g, x, y FROM {s}.a JOIN {s}.b USING (g);

-- left_join
SELECT a.id, y FROM {s}.a a LEFT JOIN {s}.b b ON b.a = a.id AND y > x AND y < 5;

-- left_chain
SELECT a.id, y, z
FROM {s}.a a LEFT JOIN {s}.b b ON b.a = a.id LEFT JOIN {s}.c c ON c.b = b.id WHERE z IS DISTINCT FROM 2;

-- left_nested
SELECT a.id, y, z, one
FROM {s}.a a LEFT JOIN ({s}.b b JOIN (SELECT *, 1 AS one FROM {s}.c) c ON c.b = b.id) ON b.a = a.id;

-- left_unmatched
SELECT a.id FROM {s}.a a LEFT JOIN {s}.k k ON k.a = a.id WHERE k.a IS NULL;

-- right_join
SELECT x, v FROM {s}.a a RIGHT JOIN {s}.k k ON k.a = a.id;

-- full_join
SELECT g, x, y FROM {s}.a FULL JOIN {s}.b USING (g);

-- full_grouped
SELECT g, count(x) AS xs, count(y) AS ys FROM {s}.a FULL JOIN {s}.b USING (g) GROUP BY g;

-- self_join
SELECT p.id, q.id AS other FROM {s}.a p LEFT JOIN {s}.a q ON q.g = p.g AND q.id > p.id;

-- keyless_self_join
SELECT p.v, q.a FROM {s}.k p JOIN {s}.k q ON q.v = p.a;

-- expression_join
SELECT a.id, b.id AS b FROM {s}.a a JOIN {s}.b b ON upper(b.note) = upper(a.name) AND y + 1 = x * 2;

-- text_join
SELECT a.id, b.id AS b FROM {s}.a a JOIN {s}.b b ON b.note = a.name;

-- unequal_join
SELECT a.id, c.id AS c FROM {s}.a a JOIN {s}.c c ON z > x + 2;

-- values_join
SELECT id, word FROM {s}.a LEFT JOIN (VALUES (1, 'one'), (2, 'two')) w (n, word) ON n = x;

-- function
SELECT id, n FROM {s}.a, generate_series(1, x) n WHERE n <> 2;

-- totals
SELECT g, count(*) AS n, count(x) AS xs, sum(x) AS sx, avg(x) AS ax, sum(d) AS sd, avg(d) AS ad
FROM {s}.a GROUP BY g;

-- everything
SELECT count(*) AS n, sum(y) AS total, min(y) AS least, count(DISTINCT g) AS gs FROM {s}.b WHERE y > 4;

-- scales
SELECT g, sum(CASE WHEN x > 2 THEN d * d ELSE x END) AS s, avg(d / (x + 1)) AS a FROM {s}.a GROUP BY 1;

-- filtered
SELECT name, g % 2 AS odd, count(*) FILTER (WHERE x > 2) AS n, sum(x) FILTER (WHERE d > 1) AS s, max(x) FILTER
  (WHERE d < 2) AS m
FROM {s}.a GROUP BY name, g % 2;

-- having_
SELECT g FROM {s}.b GROUP BY g HAVING count(*) > 1 AND max(y) > 2;

-- extremes
SELECT g, min(y), max(y), max(note) AS note, bool_and(y > 1), count(*) FROM {s}.b GROUP BY g;

-- distincts
SELECT g, count(DISTINCT y) AS ys, sum(DISTINCT y) AS s, count(DISTINCT note) AS notes, count(DISTINCT (a, y)) AS
  pairs
FROM {s}.b GROUP BY g;

-- others
SELECT g, sum(f) AS f, string_agg(note, ',' ORDER BY id) AS notes, array_agg(y ORDER BY y) AS ys,
  percentile_disc(0.5) WITHIN GROUP (ORDER BY y) AS median, var_pop(y), count(*)
FROM {s}.b GROUP BY g;

-- others_over_all
SELECT jsonb_agg(z ORDER BY id) AS zs FROM {s}.c WHERE z > 4;

-- joined_totals
SELECT name, count(b.id) AS n, sum(y * x) AS s FROM {s}.a a LEFT JOIN {s}.b b ON b.a = a.id GROUP BY name;

-- totals_of_totals
SELECT n, count(*) AS groups FROM (SELECT g, count(*) AS n FROM {s}.b GROUP BY g) t GROUP BY n;

-- joined_with_totals
SELECT a.id, n FROM {s}.a a JOIN (SELECT g, count(*) AS n FROM {s}.b GROUP BY g) t ON t.g = a.g AND n = x;

-- select_distinct
SELECT DISTINCT a.g, note FROM {s}.a a JOIN {s}.b b ON b.a = a.id;

-- distinct_on
SELECT DISTINCT ON (g) g, id, y FROM {s}.b ORDER BY g, y DESC, id;

-- exists_
SELECT id FROM {s}.a a WHERE EXISTS (SELECT 1 FROM {s}.b b WHERE b.a = a.id AND y <> x LIMIT 1);

-- not_exists
SELECT v FROM {s}.k k WHERE NOT EXISTS (SELECT * FROM {s}.a a WHERE a.id = k.a);

-- nested_exists
SELECT id
FROM {s}.a a WHERE x = 1 OR EXISTS ( SELECT FROM {s}.b b WHERE b.a = a.id AND NOT EXISTS (SELECT FROM {s}.c c WHERE
  c.b = b.id));

-- any_row
SELECT id FROM {s}.a WHERE EXISTS (SELECT FROM {s}.c WHERE z = 3);

-- in_
SELECT id FROM {s}.a WHERE (g, x) IN (SELECT DISTINCT g, y FROM {s}.b);

-- not_in
SELECT id FROM {s}.a WHERE x NOT IN (SELECT z FROM {s}.c WHERE id < 4);

-- in_as_value
SELECT id, x IN (SELECT y
FROM {s}.b b WHERE b.g = a.g) AS found, (g, x) NOT IN (SELECT a, v FROM {s}.k) AS lacks FROM {s}.a a;

-- all_
SELECT id, x >= ALL (SELECT y FROM {s}.b b WHERE b.a = a.id) AS is_top FROM {s}.a a;

-- in_groups
SELECT id FROM {s}.a WHERE g IN (SELECT g FROM {s}.b GROUP BY g HAVING sum(y) > 5);

-- scalar
SELECT id, (SELECT name FROM {s}.a a WHERE a.id = b.a) FROM {s}.b b;

-- scalar_totals
SELECT id, (SELECT count(*) + coalesce(max(y), x)
FROM {s}.b b WHERE b.a = a.id) AS n, (SELECT count(*) FROM {s}.k k WHERE k.a = a.g HAVING count(*) <> 1) AS m FROM
  {s}.a a;

-- above_average
SELECT id FROM {s}.b WHERE y > (SELECT avg(z) FROM {s}.c WHERE id < 4);

-- having_subquery
SELECT g, sum(y) FROM {s}.b GROUP BY g HAVING (SELECT max(x) FROM {s}.a) < sum(y);

-- share
SELECT g, 100 * count(*) / (SELECT count(*) FROM {s}.a) AS percent FROM {s}.a GROUP BY g;

-- union_all
SELECT g, x FROM {s}.a UNION ALL SELECT g, y FROM {s}.b UNION ALL SELECT NULL, v FROM {s}.k;

-- union_
SELECT g, name FROM {s}.a UNION SELECT g, note FROM {s}.b;

-- union_joined
SELECT u.g, sum(u.x + z)
FROM (SELECT g, x FROM {s}.a UNION ALL SELECT a, v FROM {s}.k) u JOIN {s}.c c ON c.b = u.g GROUP BY u.g;

-- ctes
WITH t AS (SELECT g, sum(y) AS s
FROM {s}.b GROUP BY g), u AS (SELECT * FROM t WHERE s > 1) SELECT t.g, u.g AS other FROM t JOIN u ON u.s = t.s;

-- top_n
SELECT *
FROM (SELECT g, id, row_number() OVER (PARTITION BY g ORDER BY y DESC, id) AS place FROM {s}.b) t WHERE place <= 2;

-- latest
SELECT a.id, t.y
FROM {s}.a a LEFT JOIN ( SELECT a, y, row_number() OVER (PARTITION BY a ORDER BY id DESC) AS n FROM {s}.b) t ON t.a
  = a.id AND n = 1;

-- ties
SELECT g, id FROM (SELECT *, rank() OVER (PARTITION BY g ORDER BY x) AS place FROM {s}.a) t WHERE place < 2;

-- windows
SELECT id, sum(y) OVER w AS running, lag(y, 1, 0::bigint) OVER w, count(*) OVER (PARTITION BY a, g), max(y) FILTER
  (WHERE y < 4) OVER (w ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING EXCLUDE CURRENT ROW)
FROM {s}.b WINDOW w AS (PARTITION BY g ORDER BY id);

-- window_of_totals
SELECT g, a, dense_rank() OVER (PARTITION BY g ORDER BY sum(y)) FROM {s}.b GROUP BY g, a;

-- simple_case
SELECT id, CASE x WHEN 1 THEN 'it''s $1' WHEN 2 THEN '_cdc_1' ELSE nullif(name, 'a') END FROM {s}.a;

-- over_results
SELECT t.g, t.n + count(j.b) AS n FROM r.totals t LEFT JOIN r.inner_join j ON j.id = t.g GROUP BY 1, t.n;

-- over_duplicates
SELECT g, count(*) FROM r.duplicates GROUP BY g;

-- left_function
SELECT id, n FROM {s}.a LEFT JOIN LATERAL generate_series(1, x) n ON n > g;

-- hopping_windows
SELECT date_trunc('day', timestamp '2020-01-01' + (x - back) * interval '1 day') AS start, count(*)
FROM {s}.a, generate_series(0, 2) back GROUP BY 1;

-- join_on_function
SELECT a.id, b.id AS b, m FROM {s}.b b, {s}.a a, generate_series(1, x) n, generate_series(n, 2) m WHERE b.a = m AND y <> n;

-- filled_gaps
SELECT n, count(id) FROM generate_series(0, 6) n LEFT JOIN {s}.a ON x = n GROUP BY n;
