# For openapi-python-client, which has to be told that these two are files.
content_type_overrides:
  message/rfc822: application/octet-stream
  image/jpeg: application/octet-stream
