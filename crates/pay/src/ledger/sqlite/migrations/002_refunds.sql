-- Credit given back for work that was sold ahead and could not be done. The day is that of the sale.
CREATE TABLE refunds (
    id     TEXT PRIMARY KEY,
    day    TEXT NOT NULL,
    route  TEXT NOT NULL,
    payer  TEXT NOT NULL,
    amount INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
