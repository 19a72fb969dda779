//! A request message to a Kafka record, and its HTTP faces.
