//! Calls a Cubes server from Rust.
//!
//! ```sh
//! cargo run --example call_server [ADDRESS]
//! ```

use cubes_client::{Client, Error};
use cubes_solver::Layer;
use futures_util::{TryStreamExt, stream};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let address = std::env::args().nth(1).unwrap_or_else(|| "127.0.0.1:50051".to_owned());
    let client = Client::connect(address).await?;

    // A single case, of any size.
    print_tower(1, &client.tallest_tower(&[[1, 2, 3, 4, 5, 6], [1, 7, 8, 9, 10, 11]]).await?);

    // A stream of cases. The towers come back in the same order.
    let cases = [vec![[1; 6], [2; 6], [1; 6]], vec![[0, 0, 5, 9, 0, 0], [7, 7, 7, 7, 9, 8]]];
    let mut towers = client.towers(stream::iter(cases));
    let mut case_number = 1;
    while let Some(tower) = towers.try_next().await? {
        case_number += 1;
        println!();
        print_tower(case_number, &tower);
    }
    Ok(())
}

fn print_tower(case_number: usize, tower: &[Layer]) {
    println!("Case #{case_number}\n{}", tower.len());
    for layer in tower {
        println!("{} {}", layer.cube_number, layer.top_face.name());
    }
}
