SELECT gin_clean_pending_list(name::regclass)
FROM unnest(ARRAY['mail_search_words', 'mail_senders_trigrams', 'mail_senders_short_parts']) AS name
