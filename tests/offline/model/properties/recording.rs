//! Property tests that any records can be written and read back, even from a cut or damaged file, and then
//! analysed.

use std::ops::ControlFlow;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use rankscope_analysis::projection;
use rankscope_analysis::strip::Strip;
use rankscope_format::Segment;
use rankscope_model::metric::Metric;
use rankscope_model::record::Record;
use rankscope_store::Reader;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use crate::model::properties::generate::record;

/// Returns the bytes of a file with these records, and the offset at which each record ends.
fn recording(records: &[Record]) -> (Vec<u8>, Vec<usize>) {
    let mut bytes = rankscope_format::file_header();
    let ends = records
        .iter()
        .map(|record| rankscope_format::encode(record, &mut bytes).map(|()| bytes.len()).unwrap());
    let ends = ends.collect();
    (bytes, ends)
}

fn poll(reader: &mut Reader) -> Vec<Record> {
    let mut read = Vec::new();
    reader
        .poll(|record| {
            read.push(record);
            ControlFlow::Continue(())
        })
        .unwrap();
    read
}

proptest! {
    #![proptest_config(crate::model::properties::seeded())]

    #[test]
    fn what_is_encoded_decodes(record in record()) {
        let mut bytes = Vec::new();
        rankscope_format::encode(&record, &mut bytes).unwrap();
        let mut rest = bytes.as_slice();
        prop_assert_eq!(rankscope_format::decode(&mut rest), Ok(Some(record)));
        prop_assert!(rest.is_empty());
    }

    #[test]
    fn a_cut_file_gives_its_whole_records_and_the_rest_once_it_has_grown(records in vec(record(), 1..6), cut: Index) {
        let (bytes, ends) = recording(&records);
        let cut = cut.index(bytes.len());
        let whole = ends.iter().filter(|&&end| end <= cut).count();
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut reader = Reader::new(file.path().into());

        std::fs::write(&file, &bytes[..cut]).unwrap();
        prop_assert_eq!(poll(&mut reader), &records[..whole]);
        std::fs::write(&file, &bytes).unwrap();
        prop_assert_eq!(poll(&mut reader), &records[whole..]);
        prop_assert_eq!(reader.damage(), None);
    }

    #[test]
    fn a_flipped_bit_is_noticed_and_spares_the_records_before_it(records in vec(record(), 1..6), at: Index, bit in 0..8) {
        let (mut bytes, ends) = recording(&records);
        let header = rankscope_format::file_header().len();
        let at = header + at.index(bytes.len() - header);
        bytes[at] ^= 1_u8 << bit;
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &bytes).unwrap();
        let mut reader = Reader::new(file.path().into());
        prop_assert_eq!(poll(&mut reader), &records[..ends.iter().filter(|&&end| end <= at).count()]);
        prop_assert!(reader.damage().is_some());
    }

    #[test]
    fn any_launches_can_be_joined_and_each_restart_is_marked(launches in vec(vec(record(), 0..8), 1..4)) {
        let (folder, mut run) = (tempfile::TempDir::new().unwrap(), Run::default());
        for records in &launches {
            std::fs::write(Segment::claim(folder.path()).unwrap().0.path(), recording(records).0).unwrap();
        }
        poll(&mut Reader::joining(folder.path().into())).into_iter().for_each(|record| run.apply(record));
        prop_assert_eq!(run.annotations.markers.len(), launches.len() - 1);
        rankscope_analysis::text::findings(&run, &Slice::before(&run, run.common_progress(), 1000));
    }

    #[test]
    fn any_records_make_a_run_that_keeps_their_time_and_can_be_analysed(records in vec(record(), 0..12)) {
        let (mut run, mut elapsed_ns) = (Run::default(), 0);
        for record in records {
            match &record {
                Record::Batch(batch) => elapsed_ns += batch.frames.iter().map(|frame| frame.data.elapsed_ns).sum::<u64>(),
                Record::Launch(_) => elapsed_ns = 0,
                _ => {}
            }
            run.apply(record);
        }
        prop_assert_eq!(Slice::whole(&run).ranks.values().map(|own| own.elapsed_ns).sum::<u64>(), elapsed_ns);
        Strip::new(&run, run.max_progress(), 3, &Metric::all(&run.symbols));
        for slice in [Slice::whole(&run), Slice::before(&run, run.common_progress(), 1000)] {
            rankscope_analysis::text::findings(&run, &slice);
            Metric::all(&run.symbols).into_iter().for_each(|metric| drop(projection::project(&run.symbols, &slice, metric, Vec::new)));
        }
    }
}
