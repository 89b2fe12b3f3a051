//! Raw HTTP/2 frames, for what a client library would not send or would hide.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::process::{Endpoint, HANG_TIMEOUT};

pub const PREFACE_AND_SETTINGS: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
pub const DATA: u8 = 0;
pub const HEADERS: u8 = 1;
pub const RST_STREAM: u8 = 3;
pub const SETTINGS: u8 = 4;
pub const PING: u8 = 6;
pub const GOAWAY: u8 = 7;
pub const WINDOW_UPDATE: u8 = 8;
pub const CONTINUATION: u8 = 9;
pub const END_STREAM: u8 = 1;
pub const END_HEADERS: u8 = 4;

pub fn encode_frame(kind: u8, flags: u8, stream_id: u32, payload: &[u8]) -> Vec<u8> {
    let len = (payload.len() as u32).to_be_bytes();
    [&len[1..], &[kind, flags], &stream_id.to_be_bytes(), payload].concat()
}

/// The HEADERS frame that starts a call.
pub fn encode_call_headers(stream_id: u32, method: &str) -> Vec<u8> {
    encode_frame(HEADERS, END_HEADERS, stream_id, &encode_call_header_block(method))
}

/// HPACK for POST, http, the path and the content type.
pub fn encode_call_header_block(method: &str) -> Vec<u8> {
    let path = format!("/cubes.v1.CubeService/{method}");
    let start = [0x83, 0x86, 0x04, path.len() as u8];
    [&start, path.as_bytes(), b"\x0f\x10\x10application/grpc"].concat()
}

/// HPACK for a header whose value has `value_len` bytes, which must be at least 127.
pub fn encode_literal_header(name: &str, value_len: usize) -> Vec<u8> {
    let mut header = [&[0, name.len() as u8], name.as_bytes(), &[127]].concat();
    prost::encode_length_delimiter(value_len - 127, &mut header).expect("a Vec has capacity");
    header.resize(header.len() + value_len, b'x');
    header
}

/// The type and payload of the next frame, unless the connection has closed.
pub async fn read_frame(socket: &mut TcpStream) -> Option<(u8, Vec<u8>)> {
    let mut header = [0; 9];
    timeout(HANG_TIMEOUT, socket.read_exact(&mut header)).await.expect("no hang").ok()?;
    let mut payload = vec![0; u32::from_be_bytes([0, header[0], header[1], header[2]]) as usize];
    timeout(HANG_TIMEOUT, socket.read_exact(&mut payload)).await.expect("no hang").ok()?;
    Some((header[3], payload))
}

pub async fn read_until_frame(socket: &mut TcpStream, expected: u8) -> Vec<u8> {
    loop {
        let (kind, payload) = read_frame(socket).await.expect("the connection stays open");
        if kind == expected {
            return payload;
        }
        assert_ne!(kind, GOAWAY, "{}", String::from_utf8_lossy(&payload));
    }
}

pub async fn read_frames_until_closed(mut socket: TcpStream) -> Vec<(u8, Vec<u8>)> {
    let mut frames = Vec::new();
    while let Some(frame) = read_frame(&mut socket).await {
        frames.push(frame);
    }
    frames
}

/// A TCP connection on which `bytes` have been sent.
pub async fn connect_and_send(server: &Endpoint, bytes: &[u8]) -> TcpStream {
    let mut socket = TcpStream::connect(&server.address).await.expect("a connection");
    socket.write_all(bytes).await.expect("sent");
    socket
}
