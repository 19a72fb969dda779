//! What every listener needs: TLS, tokens, Host and Origin checks, limits and shutdown.
