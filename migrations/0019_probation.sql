-- Set once a task that was suspected of crashing its replica has outlasted a probation.
ALTER TABLE task ADD COLUMN reprieved boolean NOT NULL DEFAULT false;
