//! A MaxCompute client: signing, REST and Tunnel.
