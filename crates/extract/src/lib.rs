//! Record bytes to Arrow columns, or the reason why not.
