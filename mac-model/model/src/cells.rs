//! Converts the keys and values of tables to and from cells, which are 64-bit integers.
//!
//! Code that serves every table, such as the encoder, sees a row only as its cells. An integer is one cell, a float
//! is the cell of its bits, and a struct is the cells of its fields in order.

/// A type that is stored as a fixed number of cells.
pub trait Cells: Sized {
    /// The number of cells.
    const WIDTH: usize;

    /// Fills `cells`, which has [`Self::WIDTH`] zeros.
    fn write(&self, cells: &mut [u64]);

    /// Reads [`Self::WIDTH`] cells. Returns `None` if one of them is out of range.
    fn read(cells: &[u64]) -> Option<Self>;
}

/// Writes `value` to the start of `cells`, and returns the cells after it.
#[inline(always)]
pub fn write_next<'a, T: Cells>(value: &T, cells: &'a mut [u64]) -> &'a mut [u64] {
    let (own, rest) = cells.split_at_mut(T::WIDTH);
    value.write(own);
    rest
}

/// Reads a value from the start of `cells`, and advances past it.
#[inline(always)]
pub fn read_next<T: Cells>(cells: &mut &[u64]) -> Option<T> {
    T::read(cells.split_off(..T::WIDTH)?)
}

/// Appends the cells of `value` to `cells`.
#[inline]
pub fn push<T: Cells>(value: &T, cells: &mut Vec<u64>) {
    let start = cells.len();
    cells.resize(start + T::WIDTH, 0);
    value.write(&mut cells[start..]);
}

/// Implements [`Cells`] for a struct, from all its fields and their types. Their order is part of the file format.
#[macro_export]
macro_rules! cells_of_fields {
    ($struct:ty { $($field:tt: $type:ty),+ $(,)? }) => {
        impl $crate::cells::Cells for $struct {
            const WIDTH: usize = 0 $(+ <$type as $crate::cells::Cells>::WIDTH)+;

            #[inline]
            fn write(&self, cells: &mut [u64]) {
                $(let cells = $crate::cells::write_next(&self.$field, cells);)+
                debug_assert!(cells.is_empty());
            }

            #[inline]
            fn read(mut cells: &[u64]) -> Option<Self> {
                Some(Self { $($field: $crate::cells::read_next(&mut cells)?),+ })
            }
        }
    };
}

/// Implements [`Cells`] for a type of one cell, from the two conversions.
macro_rules! one_cell {
    ($type:ty, $to_cell:expr, $from_cell:expr) => {
        impl $crate::cells::Cells for $type {
            const WIDTH: usize = 1;

            #[inline]
            fn write(&self, cells: &mut [u64]) {
                cells[0] = $to_cell(*self);
            }

            #[inline]
            fn read(cells: &[u64]) -> Option<Self> {
                $from_cell(cells[0])
            }
        }
    };
}
pub(crate) use one_cell;

one_cell!(u64, u64::from, Some);
one_cell!(u32, u64::from, |cell| u32::try_from(cell).ok());
one_cell!(u8, u64::from, |cell| u8::try_from(cell).ok());
one_cell!(i64, i64::cast_unsigned, |cell: u64| Some(cell.cast_signed()));
one_cell!(f64, f64::to_bits, |cell| Some(f64::from_bits(cell)));

impl<A: Cells, B: Cells> Cells for (A, B) {
    const WIDTH: usize = A::WIDTH + B::WIDTH;

    #[inline]
    fn write(&self, cells: &mut [u64]) {
        self.1.write(write_next(&self.0, cells));
    }

    #[inline]
    fn read(mut cells: &[u64]) -> Option<Self> {
        Some((read_next(&mut cells)?, read_next(&mut cells)?))
    }
}

/// The first cell is 1 if there is a value. All cells are 0 if there is none.
impl<T: Cells> Cells for Option<T> {
    const WIDTH: usize = 1 + T::WIDTH;

    #[inline]
    fn write(&self, cells: &mut [u64]) {
        if let Some(value) = self {
            value.write(write_next(&1_u64, cells));
        }
    }

    #[inline]
    fn read(cells: &[u64]) -> Option<Self> {
        if cells[0] == 0 { Some(None) } else { T::read(&cells[1..]).map(Some) }
    }
}
