pub(crate) mod send_queue;
pub(crate) mod tree;
