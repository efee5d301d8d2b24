-- In the first release one setting covered discarded mail too, so an operator's choice carries over.
INSERT INTO settings (name, value)
SELECT 'discarded_days', value FROM settings WHERE name = 'quarantine_days'
ON CONFLICT DO NOTHING;
