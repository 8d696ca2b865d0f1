-- A task as it was at one event, in one version. All the deliveries that tell of it share this copy.
-- `webhook_delivery.payload` is left for an organization's own events, and for what was written before.
CREATE TABLE webhook_payload (
    id uuid PRIMARY KEY,
    body text NOT NULL
);

ALTER TABLE webhook_delivery ADD payload_id uuid REFERENCES webhook_payload;
CREATE INDEX webhook_delivery_by_payload ON webhook_delivery (payload_id) WHERE payload_id IS NOT NULL;

-- A payload goes with its last delivery, which a cascade may delete. The lock makes two deletions see each other.
CREATE FUNCTION delete_unused_payload() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM webhook_payload WHERE id = OLD.payload_id FOR UPDATE;
    DELETE FROM webhook_payload
    WHERE id = OLD.payload_id AND NOT EXISTS (SELECT FROM webhook_delivery WHERE payload_id = OLD.payload_id);
    RETURN NULL;
END $$;

CREATE TRIGGER delete_unused_payload AFTER DELETE ON webhook_delivery
FOR EACH ROW WHEN (OLD.payload_id IS NOT NULL) EXECUTE FUNCTION delete_unused_payload();

-- Each organization's deliveries are a queue of their own, and a payload is written by its first attempt.
DROP INDEX webhook_delivery_due, webhook_delivery_unwritten;
CREATE INDEX webhook_delivery_due ON webhook_delivery (org_id, due_at) WHERE status = 'pending';
CREATE INDEX webhook_delivery_unwritten ON webhook_delivery (task_id)
WHERE status = 'pending' AND payload IS NULL AND payload_id IS NULL;
