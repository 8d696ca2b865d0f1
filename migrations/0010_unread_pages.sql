-- The pages of a PDF, counted from 1, whose text could not be read in full.
ALTER TABLE document ADD COLUMN unread_pages integer[] NOT NULL DEFAULT '{}';
