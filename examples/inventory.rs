//! A graph with a schema of its own, which needs no model: which services does a vulnerable package
//! put at risk, and through what?
//!
//! ```sh
//! cargo run -p quipu --no-default-features --example inventory
//! ```

use quipu::cypher::ErrorKind;
use quipu::{Database, Error, Ontology, Options, Result};
use serde::Deserialize;

const SCHEMA: &str = r#"
[[entity]]
label = "Service"

[[entity]]
label = "Package"

[[relation]]
name = "dependsOn"
from = ["Service", "Package"]
to = ["Package"]
inverse = "isNeededBy"
"#;

/// Each service with its team and the package that it is built on.
const SERVICES: [[&str; 3]; 3] = [
    ["checkout", "payments", "web-kit"],
    ["search", "discovery", "indexer"],
    ["status-page", "platform", "templates"],
];
const PACKAGES: [[&str; 2]; 4] = [
    ["web-kit", "templates"],
    ["web-kit", "http-core"],
    ["http-core", "logger"],
    ["indexer", "logger"],
];

#[derive(Deserialize)]
struct Service {
    name: String,
    team: String,
}

#[derive(Deserialize)]
struct Exposure {
    service: Service,
    chain: Vec<String>,
}

/// Loads all of the inventory, or on any error none of it.
fn load(database: &Database) -> Result<()> {
    let add_service = database.prepare(
        "MERGE (p:Package {name: $package})
         CREATE (:Service {name: $name, team: $team})-[:dependsOn]->(p)",
    )?;
    let add_dependency = database.prepare(
        "MERGE (a:Package {name: $from}) MERGE (b:Package {name: $to}) MERGE (a)-[:dependsOn]->(b)",
    )?;
    let mut transaction = database.begin()?;
    for [name, team, package] in SERVICES {
        let query = transaction.query(&add_service).param("name", name);
        query.param("team", team).param("package", package).run()?;
    }
    for [from, to] in PACKAGES {
        let query = transaction.query(&add_dependency);
        query.param("from", from).param("to", to).run()?;
    }
    transaction.commit()
}

fn exposed_to(database: &Database, package: &str) -> Result<Vec<Exposure>> {
    let cypher = "MATCH (p:Package {name: $package}), (service:Service)
                  MATCH path = shortestPath((service)-[:dependsOn*]->(p))
                  RETURN service, [n IN tail(nodes(path)) | n.name] AS chain
                  ORDER BY length(path)";
    database.query(cypher).param("package", package).fetch()
}

fn inventory() -> Result<Database> {
    let schema = Ontology::parse(SCHEMA)?;
    // `open_or_create("inventory.db")` would keep it on disk.
    let database = Options::new().ontology(Some(schema)).in_memory()?;
    load(&database)?;
    Ok(database)
}

fn main() -> Result<()> {
    let database = inventory()?;
    for Exposure { service, chain } in exposed_to(&database, "logger")? {
        println!("{} ({}): {}", service.name, service.team, chain.join(" → "));
    }

    let backwards = "MATCH (p:Package {name: 'logger'}), (s:Service) CREATE (p)-[:dependsOn]->(s)";
    match database.query(backwards).run() {
        Err(Error::Query(error)) if error.kind() == ErrorKind::Constraint => {
            println!("The schema refuses an edge: {}", error.message());
            Ok(())
        }
        other => other.map(drop),
    }
}

#[test]
fn the_nearest_service_comes_first() -> Result<()> {
    let exposed = exposed_to(&inventory()?, "logger")?;
    let names: Vec<_> = exposed.iter().map(|one| &one.service.name).collect();
    assert_eq!(names, ["search", "checkout"]);
    assert_eq!(exposed[1].chain, ["web-kit", "http-core", "logger"]);
    main()
}
