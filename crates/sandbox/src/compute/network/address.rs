//! MAC addresses, and the IPv6 addresses that derive from them.

use std::fmt;
use std::net::Ipv6Addr;
use std::str::FromStr;

const PREFIX: u64 = 0x0200 << 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mac(u64);

impl Mac {
    /// The cloud's prefix, followed by four bytes such as an IPv4 address.
    pub fn ending_in(suffix: u32) -> Self {
        Self(PREFIX | u64::from(suffix))
    }

    pub fn random() -> Self {
        Self::ending_in(fastrand::u32(..))
    }

    /// Only the last four bytes count up, and they wrap.
    pub fn plus(self, offset: u64) -> Self {
        Self(self.0 >> 32 << 32 | self.0.wrapping_add(offset) & 0xffff_ffff)
    }

    pub fn offset_from(self, first: Self) -> Option<u64> {
        self.0.checked_sub(first.0)
    }

    /// The address under a /64 prefix, by the modified EUI-64 rule.
    pub fn under(self, prefix: Ipv6Addr) -> Ipv6Addr {
        let interface = (self.0 >> 24 << 40 | 0xfffe << 24 | self.0 & 0xff_ffff) ^ 2 << 56;
        (prefix.to_bits() >> 64 << 64 | u128::from(interface)).into()
    }

    /// The inverse of [`Self::under`].
    pub fn within(address: Ipv6Addr) -> Self {
        let interface = address.to_bits() as u64 ^ 2 << 56;
        Self(interface >> 40 << 24 | interface & 0xff_ffff)
    }
}

impl FromStr for Mac {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let bytes: Vec<u8> = text
            .split(':')
            .map(|byte| u8::from_str_radix(byte, 16))
            .collect::<Result<_, _>>()
            .map_err(drop)?;
        if bytes.len() == 6 {
            Ok(Self(
                bytes
                    .into_iter()
                    .fold(0, |mac, byte| mac << 8 | u64::from(byte)),
            ))
        } else {
            Err(())
        }
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [_, _, a, b, c, d, e, g] = self.0.to_be_bytes();
        write!(f, "{a:02x}:{b:02x}:{c:02x}:{d:02x}:{e:02x}:{g:02x}")
    }
}
