export async function handler({ pathParameters }) {
  return { statusCode: 200, body: JSON.stringify({ order: pathParameters.id, environment: process.env.ENVIRONMENT }) };
}
