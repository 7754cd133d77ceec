// Drives Bolt with Neo4j's JavaScript driver. `bolt.py` runs it, with the server's host and port.

import assert from "node:assert/strict";
import neo4j from "neo4j-driver";

const connect = (scheme, password = process.env.QUIPU_PASSWORD) =>
  neo4j.driver(`${scheme}://${process.argv[2]}`, neo4j.auth.basic("anyone", password), {
    useBigInt: true,
  });
const first = (result) => result.records[0].get(0);

async function checkValues(driver) {
  const { Date, DateTime, Duration, LocalDateTime, LocalTime, Time } = neo4j.types;
  const value = [
    [null, false, -(2n ** 63n), 0.1, "é😀".repeat(40000), new Int8Array([0, -1]), { a: [] }],
    new Date(1969n, 7n, 20n),
    new LocalTime(23n, 59n, 59n, 999999999n),
    new Time(1n, 2n, 3n, 4n, -19800n),
    new LocalDateTime(1969n, 12n, 31n, 23n, 59n, 59n, 1n),
    new DateTime(2024n, 2n, 29n, 12n, 0n, 0n, 0n, 3600n),
    new DateTime(2024n, 7n, 1n, 12n, 0n, 0n, 0n, 7200n, "Europe/Paris"),
    new Duration(-1n, 2n, -3n, 4n),
  ];
  const back = first(await driver.executeQuery("RETURN $value", { value }));
  assert.deepEqual(back[0], value[0]);
  assert.deepEqual(back.slice(1).map(String), value.slice(1).map(String));

  const result = await driver.executeQuery(
    "CREATE p = (:Js {name: 'a'})-[:TO]->(:Js)<-[:FROM {n: 1}]-(:Js) RETURN p",
  );
  const [forwards, backwards] = first(result).segments;
  assert.deepEqual([forwards.start.labels, forwards.start.properties], [["Js"], { name: "a" }]);
  assert.equal(backwards.relationship.endNodeElementId, forwards.end.elementId);
  assert.equal(result.summary.counters.updates().nodesCreated, 3);
}

async function checkTransactions(driver) {
  const count = async () => first(await driver.executeQuery("MATCH (n:Many) RETURN count(n)"));
  const before = await count();
  const session = driver.session({ fetchSize: 3 });
  const dropped = session.beginTransaction();
  await dropped.run("CREATE (:Many)");
  await dropped.rollback();
  // This driver sends all of these before it reads an answer.
  const results = await session.executeWrite((transaction) =>
    Promise.all(
      Array.from({ length: 200 }, () =>
        transaction.run("UNWIND range(1, 10) AS n CREATE (:Many) RETURN n"),
      ),
    ),
  );
  assert(results.every((result) => result.records.length === 10));
  assert.equal(await count(), before + 2000n);

  for await (const record of session.run("UNWIND range(1, 1000000000000) AS n RETURN n")) {
    if (record.get("n") === 10n) break;
  }
  await assert.rejects(session.run("RETRUN 1"), { code: "Neo.ClientError.Statement.SyntaxError" });
  const endless = session.run("UNWIND range(1, 1000000000000) AS n RETURN sum(n % 7)");
  const stopped = assert.rejects(endless, { code: "Neo.ClientError.Transaction.Terminated" });
  await new Promise((resolve) => setTimeout(resolve, 500));
  await session.close();
  await stopped;
  assert.equal(await count(), before + 2000n);
}

async function checkScript(driver) {
  const session = driver.session({ database: "neo4j" });
  const load = await session.run(
    "UNWIND $rows AS row CALL (row) { CREATE (:Part {n: row})-[:OF]->(:Whole) } IN TRANSACTIONS OF 2 ROWS",
    { rows: [1n, 2n, 3n] },
  );
  assert.equal(load.summary.counters.updates().relationshipsCreated, 3);
  const picture = (await session.run("CALL db.schema.visualization()")).records[0];
  const part = picture.get("nodes").find((node) => node.properties.name === "Part");
  const of = picture.get("relationships").find((edge) => edge.type === "OF");
  assert.equal(of.startNodeElementId, part.elementId);
  await session.close();
}

for (const scheme of ["bolt", "neo4j"]) {
  const [driver, stranger] = [connect(scheme), connect(scheme, "a guess")];
  assert.match((await driver.getServerInfo()).agent, /Quipu/);
  await assert.rejects(stranger.getServerInfo(), { code: "Neo.ClientError.Security.Unauthorized" });
  await checkValues(driver);
  await checkTransactions(driver);
  await checkScript(driver);
  await Promise.all([driver.close(), stranger.close()]);
}
