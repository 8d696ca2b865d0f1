-- One row, which every serving replica writes about once a second. A gap in it means that no replica could write,
-- and so that leases lapsed through no fault of their holders.
CREATE TABLE lease_heartbeat (
    one_row boolean PRIMARY KEY DEFAULT true CHECK (one_row),
    beat_at timestamptz,
    -- When the last gap ended.
    resumed_at timestamptz
);
INSERT INTO lease_heartbeat DEFAULT VALUES;
