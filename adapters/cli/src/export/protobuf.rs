//! Protocol buffers' three kinds of field that a trace needs. A library would add a code generator to the build.

#[derive(Default)]
pub struct Message(pub Vec<u8>);

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const DELIMITED: u64 = 2;

impl Message {
    pub fn integer(self, field: u64, value: u64) -> Self {
        self.varint(field << 3 | VARINT).varint(value)
    }

    pub fn real(self, field: u64, value: f64) -> Self {
        self.varint(field << 3 | FIXED_64).raw(&value.to_le_bytes())
    }

    pub fn text(self, field: u64, text: &str) -> Self {
        self.delimited(field, text.as_bytes())
    }

    pub fn message(self, field: u64, inner: Self) -> Self {
        self.delimited(field, &inner.0)
    }

    fn delimited(self, field: u64, bytes: &[u8]) -> Self {
        self.varint(field << 3 | DELIMITED).varint(bytes.len() as u64).raw(bytes)
    }

    fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.raw(&[value as u8])
    }

    fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }
}
