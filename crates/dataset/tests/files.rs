//! Each format, and damaged files of each. `OUTBOARD_SEEDS` sets how many are made at random.

use image::{ImageFormat, Rgb, RgbImage};
use outboard_dataset::{
    Array, Dataset, DatasetError, Element, FileProblem, Files, Preparation, npy_header, read_labels, read_npy_bytes,
};
use std::io::{Cursor, Write};

fn plain() -> Preparation {
    Preparation { scale: Some(1.0), mean: vec![0.0], deviation: vec![1.0], resizes: false }
}

fn read(bytes: &[u8], shape: &[usize], preparation: Preparation) -> Result<Vec<Vec<f32>>, DatasetError> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let samples = Files::open(&[file.path().into()]).and_then(|files| Dataset::new(files, shape, preparation))?;
    let one = |number: usize| {
        let mut values = vec![f32::NAN; samples.size()];
        samples.fill(number, &mut values).map(|()| values)
    };
    (0..samples.count()).map(one).collect()
}

fn with_header(text: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00", &(text.len() as u16 + 1).to_le_bytes()[..], text.as_bytes(), b"\n", data].concat()
}

fn npy(kind: &str, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let lens: String = shape.iter().map(|len| format!("{len},")).collect();
    with_header(&format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({lens}), }}   "), data)
}

fn idx() -> Vec<u8> {
    vec![0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 3, 0, 51, 255, 3, 4, 5]
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

fn picture(format: ImageFormat, width: u32, height: u32, colour: fn(u32, u32) -> [u8; 3]) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::from_fn(width, height, |x, y| Rgb(colour(x, y))).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

#[test]
fn arrays_in_each_type_and_order() {
    let expected = [[0.0, 51.0, 255.0], [3.0, 4.0, 5.0]];
    let each = |convert: fn(f32) -> Vec<u8>| expected.concat().into_iter().flat_map(convert).collect::<Vec<u8>>();
    let mut by_column = npy("|u1", &[2, 3], &[0, 3, 51, 4, 255, 5]);
    let at = by_column.windows(5).position(|word| word == b"False").unwrap();
    by_column[at..][..5].copy_from_slice(b"True ");
    for file in [
        idx(),
        gzip(&idx()),
        by_column,
        npy("<f4", &[2, 1, 3], &each(|value| value.to_le_bytes().into())),
        npy(">f8", &[2, 3], &each(|value| f64::from(value).to_be_bytes().into())),
        gzip(&npy("<i2", &[2, 3], &each(|value| (value as i16).to_le_bytes().into()))),
    ] {
        assert_eq!(read(&file, &[1, 3], plain()).unwrap(), expected);
    }
    assert_eq!(read(&idx(), &[3], Preparation { scale: None, ..plain() }).unwrap()[0], [0.0, 0.2, 1.0]);
    assert!(read(&idx(), &[4], plain()).unwrap_err().to_string().ends_with("the model takes inputs of shape [4]"));
}

#[test]
fn a_written_header_reads_back() {
    for shape in [&[][..], &[0], &[3], &[2, 1, 3]] {
        let values = Vec::from_iter(0..shape.iter().product::<usize>() as i64);
        let data = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
        let file = [npy_header(Element::I64, shape), data].concat();
        let array = Array::read(&file[..]).unwrap();
        assert_eq!((&array.shape[..], array.integers()), (shape, Some(values)));
    }
}

#[test]
fn the_bytes_of_every_type_of_image_are_read_as_they_are() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for kind in ["<u1", "<i1", "<u2", "<i2", "<i4", "<f4", "<f8", "<f2"] {
        std::fs::write(&file, npy(kind, &[8 / kind[2..].parse::<usize>().unwrap()], &[7; 8])).unwrap();
        assert_eq!(read_npy_bytes(file.path(), 8).unwrap(), [7; 8], "{kind}");
        assert!(matches!(read_npy_bytes(file.path(), 4), Err(FileProblem::OtherLength { wanted: 4 })));
    }
}

#[test]
fn headers_as_other_writers_spell_them() {
    for text in [
        "{'descr': '<i2', 'fortran_order': False, 'shape': (1L, 2L), }",
        r#"{"shape":(1,2),"fortran_order":False,"descr":"=i2"}"#,
    ] {
        let array = Array::read(&with_header(text, &[3, 0, 4, 0])[..]).unwrap();
        assert_eq!((array.floats(), array.shape), (vec![3.0, 4.0], vec![1, 2]), "{text}");
    }
}

#[test]
fn npy_headers_that_cannot_be_used() {
    let problem = |file: &[u8]| Array::read(file).unwrap_err();
    assert!(problem(&npy("<c8", &[1], &[0; 8])).to_string().starts_with("its type is <c8: save it as float32"));
    let structure = "{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': (1,), }";
    assert!(matches!(problem(&with_header(structure, &[0; 4])), FileProblem::StructuredType));
    assert!(matches!(problem(&npy("|u1", &[1 << 40; 3], &[])), FileProblem::ArrayTooLarge { .. }));
    assert!(matches!(problem(&npy("|u1", &[1], &[0; 2])), FileProblem::TooMuchData { claimed: 1 }));
    assert!(matches!(problem(b"\x93NUMPY\x02\x00\xff\xff\xff\xff"), FileProblem::DamagedNpyHeader));
    for bracket in ["(", "[", "{"] {
        assert!(matches!(problem(&with_header(&bracket.repeat(9000), &[])), FileProblem::DamagedNpyHeader));
    }
}

#[test]
fn images_in_each_layout() {
    let png = picture(ImageFormat::Png, 2, 2, |x, y| [x as u8, y as u8, 9]);
    assert_eq!(read(&png, &[3, 2, 2], plain()).unwrap()[0], [0, 1, 0, 1, 0, 0, 1, 1, 9, 9, 9, 9].map(|v| v as f32));
    let normal = Preparation { scale: Some(2.0), mean: vec![0.0, 2.0, 4.0], deviation: vec![1.0, 1.0, 7.0], ..plain() };
    assert_eq!(read(&png, &[2, 2, 3], normal).unwrap()[0][..6], [0.0, -2.0, 2.0, 2.0, -2.0, 2.0]);

    let banded = picture(ImageFormat::Jpeg, 48, 16, |x, _| [if x / 16 == 1 { 200 } else { 0 }; 3]);
    assert!(read(&banded, &[1, 4, 4], plain()).unwrap_err().to_string().ends_with("the model takes 4×4: add --resize"));
    let middle = read(&banded, &[1, 4, 4], Preparation { resizes: true, ..plain() }).unwrap();
    assert!(middle[0].iter().all(|value| (value - 200.0).abs() < 3.0), "{middle:?}");
}

#[test]
fn folders_and_labels() {
    let folder = tempfile::tempdir().unwrap();
    let paths = [folder.path().to_owned()];
    assert!(Files::open(&paths).err().unwrap().to_string().ends_with("the folder has no PNG or JPEG files"));
    for name in ["b.PNG", "a.png", "._a.png", "notes.txt"] {
        std::fs::write(folder.path().join(name), picture(ImageFormat::Png, 2, 2, |_, _| [0; 3])).unwrap();
    }
    let samples = Dataset::new(Files::open(&paths).unwrap(), &[2, 2], plain()).unwrap();
    assert!(samples.count() == 2 && samples.name(0).ends_with("/a.png") && samples.name(1).ends_with("/b.PNG"));
    let labels = |bytes: &[u8]| {
        std::fs::write(folder.path().join("labels"), bytes).unwrap();
        read_labels(&folder.path().join("labels"))
    };
    for file in [&idx(), &gzip(&idx()), "\u{feff}0\r\n51, 255\r\n3 4\t5\r\n".as_bytes()] {
        assert_eq!(labels(file).unwrap(), [0, 51, 255, 3, 4, 5]);
    }
    assert!(labels(b"1 cat").unwrap_err().to_string().ends_with("the label `cat` is not a whole number"));
}

#[test]
fn headers_that_claim_too_much() {
    let claimed = Array::read(&npy("<f4", &[1 << 30], &[0; 8])[..]).unwrap_err();
    assert_eq!(claimed.to_string(), "its header claims 4294967296 bytes of data, and it has 8");
    assert!(
        Array::read(&gzip(&[&idx()[..4], &[0xff; 12]].concat())[..])
            .unwrap_err()
            .to_string()
            .ends_with("over the limit of 8 GiB")
    );
    let mut jpeg = picture(ImageFormat::Jpeg, 8, 8, |_, _| [0; 3]);
    let frame = jpeg.windows(2).position(|marker| marker == [0xff, 0xc0]).unwrap();
    jpeg[frame + 5..][..4].copy_from_slice(&[0x20, 0, 0x20, 0]);
    assert!(
        read(&jpeg, &[8, 8], Preparation { resizes: true, ..plain() })
            .unwrap_err()
            .to_string()
            .contains("claims 8192×8192 pixels")
    );
}

#[test]
fn truncated_files_are_refused_and_damaged_ones_never_panic() {
    let noisy = |x: u32, y: u32| [(x * 37) as u8, (y * 91) as u8, (x * y) as u8];
    let pictures = [ImageFormat::Png, ImageFormat::Jpeg].map(|format| picture(format, 9, 7, noisy));
    let files = [idx(), gzip(&idx()), npy("<i2", &[2, 3], &[1; 12])].into_iter().chain(pictures);
    let attempt = |bytes: &[u8]| {
        let outcome = read(bytes, &[1, 3], Preparation { resizes: true, ..plain() });
        outcome.inspect_err(|why| assert!(!why.to_string().contains('\n'), "{why}")).is_ok()
    };
    for file in files {
        assert!(attempt(&file));
        // A PNG has all its pixels before its last chunk and two checksums.
        let needed = file.len() - if file.starts_with(b"\x89PNG") { 24 } else { 0 };
        (0..needed).for_each(|len| assert!(!attempt(&file[..len]), "{len} bytes of {:?}", &file[..4]));
        for seed in 0..std::env::var("OUTBOARD_SEEDS").map_or(1500, |count| count.parse().unwrap()) {
            let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), file.clone());
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..bytes.len());
                bytes[at] = [0, 0xff, b'9', bytes[at] ^ 1, random.u8(..)][random.usize(..5)];
            }
            attempt(&bytes);
        }
    }
}
