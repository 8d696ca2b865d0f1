//! A small document, as a form that uploads it.

pub const FORM_TYPE: &str = "multipart/form-data; boundary=edge";

pub const FORM: &str = "--edge\r\nContent-Disposition: form-data; name=\"file\"; filename=\"refunds.txt\"\r\n\r\n\
    Refunds take five days.\r\n--edge--\r\n";
