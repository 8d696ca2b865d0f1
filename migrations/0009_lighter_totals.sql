-- `sum` of a bigint keeps a numeric for each group, which is most of the work of a report with many groups.
CREATE AGGREGATE total(bigint) (SFUNC = int8pl, STYPE = bigint, INITCOND = '0');
