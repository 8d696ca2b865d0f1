-- One Checkout Session that Portico made. Like the ledger, it outlives its organization.
CREATE TABLE top_up (
    id uuid PRIMARY KEY,
    org_id uuid NOT NULL REFERENCES org,
    session_id text NOT NULL UNIQUE,
    payment_intent text UNIQUE,
    status text NOT NULL,
    amount_micros bigint NOT NULL,
    paid_micros bigint NOT NULL,
    -- What Stripe has returned to the payer, and how much of each the balance could cover.
    refunded_micros bigint NOT NULL,
    refund_taken_micros bigint NOT NULL,
    disputed_micros bigint NOT NULL,
    dispute_taken_micros bigint NOT NULL,
    -- How many corrections it has posted, which numbers their references.
    corrections integer NOT NULL,
    created_at timestamptz NOT NULL,
    paid_at timestamptz,
    -- When to ask Stripe, if no event has come by then.
    ask_at timestamptz DEFAULT now() + interval '15 seconds',
    CHECK (refund_taken_micros BETWEEN 0 AND refunded_micros AND dispute_taken_micros BETWEEN 0 AND disputed_micros),
    CHECK (refunded_micros + disputed_micros <= paid_micros)
);
CREATE INDEX top_up_by_org ON top_up (org_id, id);
CREATE INDEX top_up_pending ON top_up (ask_at) WHERE status IN ('open', 'processing');

-- What Stripe has said of a refund, a dispute or a charge's refunds in all. It can come before the payment does, so it
-- refers to no top-up. It has the stage of the newest event, so the order in which they arrive does not matter.
CREATE TABLE stripe_reversal (
    payment_intent text NOT NULL,
    id text NOT NULL,
    kind text NOT NULL,
    amount_micros bigint NOT NULL,
    -- 0: an inquiry, which moves no money. 1: the money has gone. 2: it has come back.
    stage integer NOT NULL,
    -- That event's `created`, in seconds.
    event_time bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (payment_intent, id)
);

-- A summary of the entries with `after_id < id <= last_id`, and the balance before and after them. It finds a running
-- balance or a date in a long ledger, and costs a call's commit nothing.
CREATE TABLE ledger_block (
    org_id uuid NOT NULL REFERENCES org,
    after_id bigint NOT NULL,
    last_id bigint NOT NULL,
    opening_micros bigint NOT NULL,
    closing_micros bigint NOT NULL,
    earliest_at timestamptz NOT NULL,
    latest_at timestamptz NOT NULL,
    PRIMARY KEY (org_id, last_id)
);
