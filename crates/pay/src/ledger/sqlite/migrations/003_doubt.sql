-- Whether some attempt to settle the payment may have reached the chain. Earlier formats did not record it.
ALTER TABLE entries ADD COLUMN may_be_sent INTEGER NOT NULL DEFAULT 1;

-- The credit that the payment has added to its key, less any that was taken back.
ALTER TABLE entries ADD COLUMN credited INTEGER NOT NULL DEFAULT 0;
-- Earlier formats gave credit for an unknown payment too.
UPDATE entries SET credited = amount WHERE funds IS NOT NULL AND state IN ('settled', 'unknown');
